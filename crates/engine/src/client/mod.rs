//! A client: the state that its own commands use, and the handle through which others reach it.

mod handle;
mod output_limit;
mod pause;
mod queue;
mod registry;
mod status;

use std::collections::HashMap;
use std::sync::Arc;

use minium_allocator::Exemption;
use minium_keyspace::{Db, OwnedKey, Watcher};
use minium_resp::Protocol;

pub(crate) use self::handle::Handle;
pub use self::output_limit::OutputLimits;
pub(crate) use self::pause::{Pause, SharedPause};
pub(crate) use self::queue::Queue;
pub(crate) use self::registry::Clients;
pub(crate) use self::status::{Kind, Traffic};
use crate::Server;
use crate::acl::Login;
use crate::blocking::Waiter;
use crate::commands::Unlinking;
use crate::pubsub::Subscriptions;
use crate::replication::{Feed, Introduction};
use crate::table::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Replies {
    On,
    Off,
    /// Off for this many commands.
    Skipping(u8),
}

pub(crate) struct Client {
    pub(crate) handle: Arc<Handle>,
    pub(crate) login: Login,
    pub(crate) db: Db,
    pub(crate) protocol: Protocol,
    pub(crate) queue: Option<Box<Queue>>,
    pub(crate) watch: Option<Box<Watch>>,
    pub(crate) subscriptions: Subscriptions,
    /// Set while the client's command waits for its reply.
    pub(crate) waiter: Option<Arc<Waiter>>,
    /// Whether the command has done a step of its work, and goes on after others had their turn.
    pub(crate) yields: bool,
    pub(crate) unlinking: Unlinking,
    /// The connection closes once its replies have left.
    pub(crate) quitting: bool,
    pub(crate) replies: Replies,
    pub(crate) tracking: Option<Box<crate::tracking::Options>>,
    pub(crate) monitoring: bool,
    pub(crate) introduction: Option<Box<Introduction>>,
    /// Set once the client is a replica.
    pub(crate) feed: Option<Box<Feed>>,
    /// Whether this stands for the link to the server's primary.
    pub(crate) is_primary: bool,
    pub(crate) held_by_pause: bool,
    pub(crate) never_evicted: bool,
    pub(crate) touches_nothing: bool,
    pub(crate) last_command: Option<&'static Command>,
    pub(crate) traffic: Traffic,
    exemption: Exemption,
}

#[derive(Default)]
pub(crate) struct Watch {
    /// Each key, and whether it existed when it was watched.
    pub(crate) keys: HashMap<OwnedKey, bool>,
    pub(crate) touched: Watcher,
}

impl Client {
    pub(crate) fn new(handle: Arc<Handle>) -> Self {
        Self {
            handle,
            login: Login::INTERNAL,
            db: 0,
            protocol: Protocol::Resp2,
            queue: None,
            watch: None,
            subscriptions: Subscriptions::default(),
            waiter: None,
            yields: false,
            unlinking: Unlinking::default(),
            quitting: false,
            replies: Replies::On,
            tracking: None,
            monitoring: false,
            introduction: None,
            feed: None,
            is_primary: false,
            held_by_pause: false,
            never_evicted: false,
            touches_nothing: false,
            last_command: None,
            traffic: Traffic::default(),
            exemption: Exemption::default(),
        }
    }

    /// Keeps the client's replies and queued commands from counting against `maxmemory`.
    #[inline]
    pub(crate) fn exempt_buffers(&mut self, output: &Vec<u8>) {
        let queued_bytes = self.queue.as_ref().map_or(0, |queue| queue.bytes);
        self.exemption.set(output.capacity() + queued_bytes);
    }

    /// Whether `maxmemory-clients` applies.
    #[inline]
    pub(crate) fn is_evictable(&self) -> bool {
        !self.never_evicted && matches!(self.kind(), Kind::Normal | Kind::PubSub)
    }

    pub(crate) fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
        self.handle.set_protocol(protocol);
    }

    pub(crate) fn unwatch(&mut self, server: &Server) {
        if let Some(watch) = self.watch.take() {
            for key in watch.keys.keys() {
                server.keyspace.unwatch(key, &watch.touched);
            }
        }
    }

    /// Returns to the state of a new connection, leaving nothing registered anywhere.
    pub(crate) fn reset(&mut self, server: &Server) {
        if let Some(waiter) = self.waiter.take() {
            waiter.abandon(server);
        }
        self.unwatch(server);
        server.pubsub.unsubscribe_all(self);
        self.set_protocol(Protocol::Resp2);
        self.handle.profile.lock().name.clear();
        self.stop_tracking(server);
        self.stop_monitoring(server);
        if let Some(feed) = self.feed.take() {
            feed.detach(server);
        }
        self.set_held_by_pause(server, false);
        (self.replies, self.never_evicted, self.touches_nothing) = (Replies::On, false, false);
        self.queue = None;
        self.db = 0;
    }
}
