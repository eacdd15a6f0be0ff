//! What a client was doing at the end of its last turn, for other threads to read.

use std::sync::{Arc, Weak};

use minium_collections::UnixMillis;

use super::{Client, Handle};
use crate::blocking::Waiter;
use crate::pubsub::Topic;
use crate::settings::choices;
use crate::table::Command;

const MIN_BACKLOG_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Normal,
    Replica,
    PubSub,
    Primary,
}

choices!(Kind { "normal" => Normal, "slave" => Replica, "pubsub" => PubSub, "master" => Primary });

impl Kind {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "replica" => Some(Self::Replica),
            "primary" => Some(Self::Primary),
            name => crate::settings::SettingValue::parse(name).ok(),
        }
    }
}

/// The state of a client's connection, which its session keeps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) last_active: UnixMillis,
    pub(crate) received_bytes: u64,
    pub(crate) sent_bytes: u64,
    pub(crate) commands: u64,
    pub(crate) held_input_bytes: usize,
    pub(crate) unread_output_bytes: usize,
}

impl Traffic {
    /// Unread output worth reporting. A worker learns when that has left, but not when a little has.
    #[inline]
    pub(crate) fn backlog_bytes(&self) -> usize {
        match self.unread_output_bytes {
            ..MIN_BACKLOG_BYTES => 0,
            bytes => bytes,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Status {
    pub(crate) traffic: Traffic,
    pub(crate) kind: Kind,
    pub(crate) waiter: Option<Weak<Waiter>>,
    /// Whether silence is expected of the client, so that `timeout` spares it.
    pub(crate) may_be_silent: bool,
    pub(crate) is_evictable: bool,
    pub(crate) watched_keys: usize,
    flags: [Option<u8>; 10],
    db: usize,
    subscriptions: [usize; 3],
    /// The number of queued commands, and their bytes.
    queue: Option<(usize, usize)>,
    last_command: Option<&'static Command>,
    redirect: i64,
}

impl Client {
    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        if self.feed.is_some() {
            Kind::Replica
        } else if self.is_primary {
            Kind::Primary
        } else if self.subscriptions.any() {
            Kind::PubSub
        } else {
            Kind::Normal
        }
    }

    pub(crate) fn redirect_id(&self) -> i64 {
        self.tracking
            .as_ref()
            .map_or(-1, |options| options.redirect.unwrap_or(0) as i64)
    }

    /// Lets other threads see the client as it is now.
    #[inline]
    pub(crate) fn publish_status(&self) {
        let blocked = self.waiter.is_some() || self.held_by_pause;
        let flags = [
            (b'O', self.monitoring),
            (b'S', self.feed.is_some()),
            (b'M', self.is_primary),
            (b'P', self.subscriptions.any()),
            (b'x', self.queue.is_some()),
            (b'b', blocked),
            (b't', self.tracking.is_some()),
            (
                b'B',
                self.tracking
                    .as_ref()
                    .is_some_and(|options| options.broadcasts()),
            ),
            (b'e', self.never_evicted),
            (b'T', self.touches_nothing),
        ];
        *self.handle.status.lock() = Status {
            traffic: self.traffic,
            kind: self.kind(),
            waiter: self.waiter.as_ref().map(Arc::downgrade),
            may_be_silent: blocked || self.monitoring || self.kind() != Kind::Normal,
            is_evictable: self.is_evictable(),
            watched_keys: self.watch.as_ref().map_or(0, |watch| watch.keys.len()),
            flags: flags.map(|(letter, set)| set.then_some(letter)),
            db: self.db,
            subscriptions: Topic::ALL.map(|topic| self.subscriptions.count(topic)),
            queue: self
                .queue
                .as_ref()
                .map(|queue| (queue.commands.len(), queue.bytes)),
            last_command: self.last_command,
            redirect: self.redirect_id(),
        };
    }
}

impl Status {
    pub(crate) fn memory_bytes(&self) -> usize {
        size_of::<(Client, Handle)>() + self.traffic.held_input_bytes + self.traffic.backlog_bytes()
    }
}

impl Handle {
    /// The client's line in `CLIENT LIST`. Minium has no fixed buffers, so their sizes are 0.
    pub(crate) fn describe(&self, now: UnixMillis) -> String {
        let status = self.status.lock().clone();
        let Status {
            traffic,
            db,
            watched_keys,
            redirect,
            ..
        } = status;
        let [sub, psub, ssub] = status.subscriptions;
        let (multi, multi_bytes) = status
            .queue
            .map_or((-1, 0), |(len, bytes)| (len as i64, bytes));
        let letters = status
            .flags
            .into_iter()
            .flatten()
            .chain(self.peer.unix.then_some(b'U'));
        let flags: String = letters.map(char::from).collect();
        let profile = self.profile.lock();
        format!(
            "id={} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={db} sub={sub} psub={psub} \
             ssub={ssub} multi={multi} watch={watched_keys} qbuf={} qbuf-free=0 argv-mem=0 \
             multi-mem={multi_bytes} rbs=0 rbp=0 obl=0 oll=0 omem={} tot-mem={} events=r cmd={} \
             user={} redir={redirect} resp={} lib-name={} lib-ver={} tot-net-in={} tot-net-out={} \
             tot-cmds={}\n",
            self.id,
            self.peer.remote,
            self.peer.local,
            self.peer.fd,
            profile.name,
            (now - self.connected_at) / 1000,
            (now - traffic.last_active.max(self.connected_at)).max(0) / 1000,
            if flags.is_empty() { "N" } else { &flags },
            traffic.held_input_bytes.saturating_sub(multi_bytes),
            traffic.backlog_bytes(),
            status.memory_bytes(),
            status
                .last_command
                .map_or("NULL", |command| command.spec.name),
            profile.user.as_deref().unwrap_or("(superuser)"),
            self.protocol() as u8,
            profile.library_name,
            profile.library_version,
            traffic.received_bytes,
            traffic.sent_bytes,
            traffic.commands,
        )
    }
}
