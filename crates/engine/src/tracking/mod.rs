//! Client-side caching: remembering who may have cached a key, and telling them when it changes.

mod commands;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use minium_commands::Flags;
use minium_resp::{Argv, Protocol, Reply};
use parking_lot::Mutex;

use crate::Server;
use crate::client::{Client, Handle};
use crate::executor::{Call, Delivery};
use crate::pubsub::Topic;
use crate::settings::Settings;
use crate::table::Command;

const CHANNEL: &[u8] = b"__redis__:invalidate";

type Name = Box<[u8]>;

/// Which of a client's reads are remembered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Mode {
    #[default]
    Reads,
    OptIn,
    OptOut,
    /// None: the client hears of every key under its prefixes.
    Broadcast,
}

/// One client's tracking options.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    mode: Mode,
    /// The client that gets the messages instead.
    pub(crate) redirect: Option<u64>,
    ignores_own_writes: bool,
    prefixes: BTreeSet<Name>,
    /// Set by `CLIENT CACHING` for the next command or transaction.
    exception: bool,
}

impl Options {
    pub(crate) fn broadcasts(&self) -> bool {
        self.mode == Mode::Broadcast
    }
}

#[derive(Default)]
struct Registry {
    trackers: HashMap<u64, (Arc<Handle>, Options)>,
    /// Who has read each key, in any database. Clients that have gone are dropped with the key.
    readers: BTreeMap<Name, BTreeSet<u64>>,
    listeners: BTreeMap<Name, BTreeSet<u64>>,
}

#[derive(Default)]
pub(crate) struct Tracking(Mutex<Registry>);

/// The sizes that `INFO` reports.
pub(crate) struct TrackingCounts {
    pub(crate) clients: usize,
    pub(crate) keys: usize,
    pub(crate) items: usize,
    pub(crate) prefixes: usize,
}

/// A changed key, and the client that changed it unless the server did.
pub(crate) type Change<'a> = (&'a [u8], Option<u64>);

impl Tracking {
    pub(crate) fn any(&self) -> bool {
        !self.0.lock().trackers.is_empty()
    }

    pub(crate) fn counts(&self) -> TrackingCounts {
        let registry = self.0.lock();
        TrackingCounts {
            clients: registry.trackers.len(),
            keys: registry.readers.len(),
            items: registry.readers.values().map(BTreeSet::len).sum(),
            prefixes: registry.listeners.len(),
        }
    }

    /// Tells those who have read a key that it has changed.
    pub(crate) fn invalidate(
        &self,
        server: &Server,
        (key, author): Change,
        out: &mut Vec<Delivery>,
    ) {
        let mut registry = self.0.lock();
        for id in registry.readers.remove(key).into_iter().flatten() {
            registry.tell_reader(server, id, (key, author), out);
        }
    }

    /// Tells those who listen to prefixes, in one message for each prefix.
    pub(crate) fn broadcast(
        &self,
        server: &Server,
        changes: &BTreeMap<Name, Option<u64>>,
        out: &mut Vec<Delivery>,
    ) {
        let registry = self.0.lock();
        for (prefix, ids) in &registry.listeners {
            let under = changes
                .range(prefix.clone()..)
                .take_while(|(key, _)| key.starts_with(prefix));
            for (handle, options) in ids.iter().filter_map(|id| registry.trackers.get(id)) {
                let heard =
                    |author: Option<u64>| !options.ignores_own_writes || author != Some(handle.id);
                let mut keys: Vec<_> = under
                    .clone()
                    .filter(|(_, author)| heard(**author))
                    .map(|(key, _)| &**key)
                    .collect();
                if !keys.is_empty() {
                    server.acl.retain_readable(handle, &mut keys);
                }
                if !keys.is_empty() {
                    out.extend(message(server, handle, options, Some(&keys)));
                }
            }
        }
    }

    pub(crate) fn invalidate_all(&self, server: &Server, out: &mut Vec<Delivery>) {
        let mut registry = self.0.lock();
        registry.readers.clear();
        let trackers = registry.trackers.values();
        out.extend(trackers.filter_map(|(handle, options)| message(server, handle, options, None)));
    }
}

impl Registry {
    /// Forgets the keys that are over the limit. Their readers must forget them too.
    fn shrink(&mut self, server: &Server, settings: &Settings, out: &mut Vec<Delivery>) {
        let limit = settings.tracking_table_max_keys.get();
        while (1..self.readers.len()).contains(&limit)
            && let Some((key, readers)) = self.readers.pop_first()
        {
            for reader in readers {
                self.tell_reader(server, reader, (&key, None), out);
            }
        }
    }

    fn tell_reader(
        &self,
        server: &Server,
        id: u64,
        (key, author): Change,
        out: &mut Vec<Delivery>,
    ) {
        if let Some((handle, options)) = self.trackers.get(&id)
            && !options.broadcasts()
            && !(options.ignores_own_writes && author == Some(id))
        {
            out.extend(message(server, handle, options, Some(&[key])));
        }
    }
}

/// The message that invalidates `keys`, or everything, and its recipient if it can take one.
fn message(
    server: &Server,
    tracker: &Arc<Handle>,
    options: &Options,
    keys: Option<&[&[u8]]>,
) -> Option<Delivery> {
    let mut bytes = Vec::new();
    let recipient = match options.redirect.map(|id| (id, server.clients.get(id))) {
        None => Arc::clone(tracker),
        Some((_, Some(recipient))) => recipient,
        Some((id, None)) => {
            let mut out = Reply::new(&mut bytes, Protocol::Resp3);
            out.push(2);
            out.bulk("tracking-redir-broken");
            out.int(id as i64);
            return (tracker.protocol() == Protocol::Resp3).then(|| (Arc::clone(tracker), bytes));
        }
    };

    let mut out = Reply::new(&mut bytes, recipient.protocol());
    if out.protocol() == Protocol::Resp3 {
        out.push(2);
        out.bulk("invalidate");
    } else if options.redirect.is_some()
        && server
            .pubsub
            .is_subscribed(recipient.id, Topic::Channel, CHANNEL)
    {
        out.push(3);
        out.bulk("message");
        out.bulk(CHANNEL);
    } else {
        return None;
    }
    match keys {
        Some(keys) => out.bulks(keys),
        None => out.null(),
    }
    Some((recipient, bytes))
}

impl Client {
    pub(crate) fn stop_tracking(&mut self, server: &Server) {
        let Some(options) = self.tracking.take() else {
            return;
        };
        let mut registry = server.tracking.0.lock();
        registry.trackers.remove(&self.handle.id);
        for prefix in &options.prefixes {
            let listeners = registry.listeners.entry(prefix.clone()).or_default();
            listeners.remove(&self.handle.id);
            if listeners.is_empty() {
                registry.listeners.remove(prefix);
            }
        }
        if registry.trackers.is_empty() {
            registry.readers.clear();
            server.settings.announce_change();
        }
    }
}

impl Call<'_, '_> {
    /// Remembers the keys that a command has read, while they are still held.
    #[cold]
    pub(crate) fn track_reads(&mut self, command: &Command, argv: Argv) {
        let (server, id) = (self.server(), self.client.handle.id);
        let Some(options) = &mut self.client.tracking else {
            return;
        };
        let wanted = match options.mode {
            Mode::Reads => true,
            Mode::OptIn => options.exception,
            Mode::OptOut => !options.exception,
            Mode::Broadcast => false,
        };
        if !self.nested && self.client.queue.is_none() && !command.spec.name.starts_with("client|")
        {
            options.exception = false;
        }
        // A script's own commands say what it reads.
        if !wanted || !command.has(Flags::READONLY) || command.has(Flags::NO_MANDATORY_KEYS) {
            return;
        }

        self.executor.post_notices();
        let mut registry = server.tracking.0.lock();
        command.spec.for_each_key(argv, |position, _| {
            let key = argv.get(position).unwrap_or_default();
            registry.readers.entry(key.into()).or_default().insert(id);
        });
        registry.shrink(
            server,
            &self.executor.settings,
            &mut self.executor.deliveries,
        );
    }
}

/// Applies `tracking-table-max-keys`.
pub(crate) fn limit_tracked_keys(call: &mut Call, settings: &Settings) -> Result<(), String> {
    let server = call.server();
    let mut registry = server.tracking.0.lock();
    registry.shrink(server, settings, &mut call.executor.deliveries);
    Ok(())
}
