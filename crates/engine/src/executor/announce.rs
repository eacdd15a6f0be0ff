//! The end of a transaction, at which other clients hear of it.

use std::sync::Arc;

use minium_keyspace::Notice;
use parking_lot::Mutex;

use super::Executor;
use crate::client::Handle;

/// Encoded messages for one client.
pub(crate) type Delivery = (Arc<Handle>, Vec<u8>);

impl Executor<'_> {
    /// Passes on what the transaction has for other clients.
    #[inline]
    pub(super) fn announce(&mut self) {
        if !self.txn.notices().is_empty() {
            self.post_notices();
        }
        if !self.outbox.is_empty() {
            self.server.pubsub.publish_all(self.outbox.drain(..));
        }
        if !self.changed_keys.is_empty() {
            let changes = std::mem::take(&mut self.changed_keys);
            self.server
                .tracking
                .broadcast(self.server, &changes, &mut self.deliveries);
        }
        if !self.deliveries.is_empty() {
            self.deliveries
                .drain(..)
                .for_each(|(handle, messages)| handle.deliver(&messages));
        }
        while let Some((waiter, reply)) = self.served.pop() {
            waiter.release(reply);
        }
    }

    /// Posts the notices of a blocked command that this transaction has run. The messages for
    /// that command's own client go to `own`.
    pub(crate) fn post_notices_of(&mut self, author: &Handle, own: &Mutex<Vec<u8>>) {
        let earlier = self.deliveries.len();
        let running = std::mem::replace(&mut self.client_id, author.id);
        self.post_notices();
        self.client_id = running;
        let is_own = |(handle, _): &mut Delivery| handle.id == author.id;
        for (_, message) in self.deliveries.extract_if(earlier.., is_own) {
            own.lock().extend(message);
        }
    }

    /// Turns the notices so far into messages, which wait for the commit.
    pub(crate) fn post_notices(&mut self) {
        let (server, tracking) = (self.server, &self.server.tracking);
        for notice in self.txn.notices().drain(..) {
            match notice {
                Notice::Event(event, key) => {
                    self.outbox
                        .extend(self.settings.notify_keyspace_events.messages(event, &key));
                }
                Notice::Changed(event, key) => {
                    let author = (!event.is_housekeeping()).then_some(self.client_id);
                    tracking.invalidate(server, (&key.key(), author), &mut self.deliveries);
                    self.changed_keys.insert(key.key().bytes().into(), author);
                }
                Notice::Flushed => tracking.invalidate_all(server, &mut self.deliveries),
            }
        }
    }
}
