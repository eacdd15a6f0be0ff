//! Publish and subscribe. One lock orders every message and every change of subscription, so all
//! subscribers see one order.

mod commands;
mod keyspace_events;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use minium_resp::{Protocol, Reply};
use minium_text::glob;
use parking_lot::Mutex;

pub use self::keyspace_events::KeyspaceEvents;
use crate::client::{Client, Handle};

/// What a subscription names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Channel,
    Pattern,
    ShardChannel,
}

impl Topic {
    pub(crate) const ALL: [Self; 3] = [Self::Channel, Self::Pattern, Self::ShardChannel];
}

type Name = Arc<[u8]>;
type Subscribers = BTreeMap<u64, Arc<Handle>>;

/// One client's subscriptions, by topic.
#[derive(Default)]
pub(crate) struct Subscriptions(Option<Box<[BTreeSet<Name>; 3]>>);

impl Subscriptions {
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn names(&self, topic: Topic) -> impl Iterator<Item = &Name> {
        self.0.iter().flat_map(move |names| &names[topic as usize])
    }

    pub(crate) fn count(&self, topic: Topic) -> usize {
        self.0
            .as_ref()
            .map_or(0, |names| names[topic as usize].len())
    }
}

/// A message that waits for its transaction to commit.
pub(crate) struct Message {
    pub(crate) topic: Topic,
    pub(crate) channel: Vec<u8>,
    pub(crate) payload: Vec<u8>,
}

#[derive(Default)]
struct Registry {
    subscribers: [HashMap<Name, Subscribers>; 3],
    /// Patterns by the length and the bytes of their literal prefix, so that a message is matched
    /// only against those that begin as its channel does.
    patterns: BTreeMap<usize, HashMap<Name, BTreeSet<Name>>>,
    /// The message being delivered, encoded once for each protocol that needs it.
    encoded: [Vec<u8>; 2],
}

#[derive(Default)]
pub(crate) struct PubSub(Mutex<Registry>);

impl PubSub {
    pub(crate) fn subscribe(&self, client: &mut Client, topic: Topic, name: &[u8]) {
        let name = Name::from(name);
        client.subscriptions.0.get_or_insert_default()[topic as usize].insert(name.clone());

        let mut registry = self.0.lock();
        if topic == Topic::Pattern {
            let prefix = glob::literal_prefix(&name);
            let same_length = registry.patterns.entry(prefix.len()).or_default();
            same_length
                .entry(prefix.into())
                .or_default()
                .insert(name.clone());
        }
        let subscribers = registry.subscribers[topic as usize]
            .entry(name)
            .or_default();
        subscribers.insert(client.handle.id, Arc::clone(&client.handle));
    }

    pub(crate) fn unsubscribe(&self, client: &mut Client, topic: Topic, name: &[u8]) {
        let Some(names) = &mut client.subscriptions.0 else {
            return;
        };
        if names[topic as usize].remove(name) {
            self.0.lock().remove(topic, name, client.handle.id);
        }
        client
            .subscriptions
            .0
            .take_if(|names| names.iter().all(BTreeSet::is_empty));
    }

    pub(crate) fn unsubscribe_all(&self, client: &mut Client) {
        let Some(names) = client.subscriptions.0.take() else {
            return;
        };
        let mut registry = self.0.lock();
        for (topic, names) in Topic::ALL.into_iter().zip(*names) {
            names
                .iter()
                .for_each(|name| registry.remove(topic, name, client.handle.id));
        }
    }

    /// Delivers a message now, and returns the number of deliveries.
    pub(crate) fn publish(&self, topic: Topic, channel: &[u8], payload: &[u8]) -> usize {
        self.0.lock().publish(topic, channel, payload)
    }

    /// Delivers a transaction's messages, with no others between them.
    pub(crate) fn publish_all(&self, messages: impl Iterator<Item = Message>) {
        let mut registry = self.0.lock();
        for Message {
            topic,
            channel,
            payload,
        } in messages
        {
            registry.publish(topic, &channel, &payload);
        }
    }

    /// The number of deliveries that a message would make.
    pub(crate) fn audience_size(&self, topic: Topic, channel: &[u8]) -> usize {
        self.0
            .lock()
            .audience(topic, channel)
            .map(|(_, subscribers)| subscribers.len())
            .sum()
    }

    pub(crate) fn subscriber_count(&self, topic: Topic, name: &[u8]) -> usize {
        self.0.lock().subscribers[topic as usize]
            .get(name)
            .map_or(0, Subscribers::len)
    }

    pub(crate) fn is_subscribed(&self, client_id: u64, topic: Topic, name: &[u8]) -> bool {
        let registry = self.0.lock();
        registry.subscribers[topic as usize]
            .get(name)
            .is_some_and(|all| all.contains_key(&client_id))
    }

    /// The clients that have a subscription of which `test` holds.
    pub(crate) fn subscribers_where(
        &self,
        test: impl Fn(&Handle, Topic, &[u8]) -> bool,
    ) -> Vec<Arc<Handle>> {
        let registry = self.0.lock();
        let mut found = Vec::new();
        for topic in Topic::ALL {
            for (name, subscribers) in &registry.subscribers[topic as usize] {
                found.extend(
                    subscribers
                        .values()
                        .filter(|handle| test(handle, topic, name))
                        .cloned(),
                );
            }
        }
        found
    }

    /// The number of names that have subscribers.
    pub(crate) fn name_count(&self, topic: Topic) -> usize {
        self.0.lock().subscribers[topic as usize].len()
    }

    pub(crate) fn names(&self, topic: Topic) -> Vec<Name> {
        self.0.lock().subscribers[topic as usize]
            .keys()
            .cloned()
            .collect()
    }
}

impl Registry {
    fn remove(&mut self, topic: Topic, name: &[u8], client_id: u64) {
        let by_name = &mut self.subscribers[topic as usize];
        let subscribers = by_name.get_mut(name).expect("a subscription is registered");
        subscribers.remove(&client_id);
        if !subscribers.is_empty() {
            return;
        }
        by_name.remove(name);

        let prefix = glob::literal_prefix(name);
        if topic == Topic::Pattern
            && let Some(same_length) = self.patterns.get_mut(&prefix.len())
            && let Some(patterns) = same_length.get_mut(prefix)
        {
            patterns.remove(name);
            if patterns.is_empty() {
                same_length.remove(prefix);
            }
            if same_length.is_empty() {
                self.patterns.remove(&prefix.len());
            }
        }
    }

    /// The channel's own subscribers, then those of each pattern that matches it.
    fn audience<'a>(
        &'a self,
        topic: Topic,
        channel: &'a [u8],
    ) -> impl Iterator<Item = (Option<&'a Name>, &'a Subscribers)> {
        let direct = self.subscribers[topic as usize]
            .get(channel)
            .map(|found| (None, found));
        let prefix_lengths = if topic == Topic::Channel {
            0..channel.len() + 1
        } else {
            0..0
        };
        let matching = (self.patterns.range(prefix_lengths))
            .filter_map(|(len, by_prefix)| by_prefix.get(&channel[..*len]))
            .flatten()
            .filter(|pattern| glob::matches(pattern, channel))
            .map(|pattern| {
                (
                    Some(pattern),
                    &self.subscribers[Topic::Pattern as usize][pattern],
                )
            });
        direct.into_iter().chain(matching)
    }

    fn publish(&mut self, topic: Topic, channel: &[u8], payload: &[u8]) -> usize {
        const KEPT_BYTES: usize = 64 * 1024;
        let mut encoded = std::mem::take(&mut self.encoded);
        let mut deliveries = 0;
        for (pattern, subscribers) in self.audience(topic, channel) {
            for handle in subscribers.values() {
                let protocol = handle.protocol();
                let message = &mut encoded[usize::from(protocol == Protocol::Resp3)];
                if message.is_empty() {
                    write_message(
                        &mut Reply::new(message, protocol),
                        topic,
                        pattern,
                        channel,
                        payload,
                    );
                }
                handle.deliver(message);
            }
            deliveries += subscribers.len();
            for message in &mut encoded {
                message.clear();
                message.shrink_to(KEPT_BYTES);
            }
        }
        self.encoded = encoded;
        deliveries
    }
}

fn write_message(
    out: &mut Reply,
    topic: Topic,
    pattern: Option<&Name>,
    channel: &[u8],
    payload: &[u8],
) {
    if let Some(pattern) = pattern {
        out.push(4);
        out.bulk("pmessage");
        out.bulk(pattern);
    } else {
        out.push(3);
        out.bulk(if topic == Topic::ShardChannel {
            "smessage"
        } else {
            "message"
        });
    }
    out.bulk(channel);
    out.bulk(payload);
}
