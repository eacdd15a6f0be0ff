//! Handing entries to a consumer, for every command that does.
//!
//! Such commands read the clock, so they are logged as what they did: `XCLAIM` for the entries
//! handed out, `XACK` for those dropped, and `XGROUP` for the rest.

use minium_collections::stream::{Group, IdText, Pending, StreamId};
use minium_collections::{Stream, UnixMillis};
use minium_text::NumberText;
use smallvec::SmallVec;

use super::group::NEW_CONSUMER_EVENT;
use super::{no_key_or_group, update_stream};
use crate::prelude::*;

/// The count that marks an entry as failed for good. No count goes past it.
pub(super) const MAX_DELIVERIES: u64 = i64::MAX as u64;
/// A batch of up to this many entries is tracked on the stack.
pub(super) const USUAL_BATCH: usize = 16;

/// A consumer, by the names that lead to it.
#[derive(Clone, Copy)]
pub(super) struct Recipient<'a> {
    pub(super) key: Key<'a>,
    pub(super) group: &'a [u8],
    pub(super) consumer: &'a [u8],
}

/// One command's dealings with one consumer.
pub(super) struct Delivery<'a> {
    pub(super) stream: &'a Stream,
    pub(super) group: &'a mut Group,
    pub(super) consumer: &'a [u8],
    pub(super) now: UnixMillis,
    /// Whether the consumer got anything new.
    pub(super) active: bool,
    record: &'a mut Record,
}

#[derive(Default)]
struct Record {
    created_consumer: bool,
    delivered_at: UnixMillis,
    /// Each id with its count of deliveries.
    handed_out: SmallVec<(StreamId, u64), USUAL_BATCH>,
    dropped: Vec<StreamId>,
    moved_to: Option<(StreamId, Option<u64>)>,
}

impl Recipient<'_> {
    /// Runs `deliver` for this consumer, creating it if need be. What it is handed counts as
    /// delivered at `delivered_at`.
    pub(super) fn serve<R>(
        self,
        txn: &mut Txn,
        delivered_at: UnixMillis,
        deliver: impl FnOnce(&mut Delivery) -> R,
    ) -> Result<R> {
        let now = txn.now();
        let mut record = Record {
            delivered_at,
            ..Record::default()
        };
        let result = update_stream(txn, self.key, Event::SILENT, |stream, changed| {
            let result = stream.with_group(self.group, |stream, group| {
                record.created_consumer = group.create_consumer(self.consumer, now);
                let old_position = (group.last_id, group.entries_read);
                let (consumer, active) = (self.consumer, false);
                let mut delivery = Delivery {
                    stream,
                    group,
                    consumer,
                    now,
                    active,
                    record: &mut record,
                };
                let result = deliver(&mut delivery);
                delivery.finish(old_position);
                result
            });
            *changed = !record.is_empty();
            Ok(result)
        })?;

        if record.created_consumer {
            txn.notify(self.key, NEW_CONSUMER_EVENT);
        }
        if txn.policy.records_effects {
            self.log(txn, &record);
        }
        result
            .flatten()
            .ok_or_else(|| no_key_or_group(self.key, self.group))
    }

    fn log(self, txn: &mut Txn, record: &Record) {
        let Self {
            key,
            group,
            consumer,
        } = self;
        if record.created_consumer {
            txn.log(&[b"XGROUP", b"CREATECONSUMER", &key, group, consumer]);
        }
        let time = NumberText::int(record.delivered_at);
        for batch in record.handed_out.chunk_by(|a, b| a.1 == b.1) {
            let ids: SmallVec<IdText, USUAL_BATCH> =
                batch.iter().map(|(id, _)| id.text()).collect();
            let count = NumberText::int(batch[0].1);
            let mut words: SmallVec<&[u8], { 2 * USUAL_BATCH }> =
                ids.iter().map(|id| &**id).collect();
            words.extend([b"TIME", &*time, b"RETRYCOUNT", &count, b"FORCE", b"JUSTID"]);
            txn.log_with(&[b"XCLAIM", &key, group, consumer, b"0"], words);
        }
        if !record.dropped.is_empty() {
            txn.log_with(
                &[b"XACK", &key, group],
                record.dropped.iter().map(|id| id.text()),
            );
        }
        if let Some((last_id, entries_read)) = record.moved_to {
            let read = NumberText::int(entries_read.map_or(-1, |read| read as i64));
            txn.log(&[
                b"XGROUP",
                b"SETID",
                &key,
                group,
                &last_id.text(),
                b"ENTRIESREAD",
                &read,
            ]);
        }
    }
}

impl Delivery<'_> {
    /// Makes an entry of the stream pending with the consumer.
    pub(super) fn hand_out(&mut self, id: StreamId, deliveries: u64) {
        self.group
            .assign(id, self.consumer, self.record.delivered_at, deliveries);
        self.record.handed_out.push((id, deliveries));
    }

    /// Forgets a pending entry that is no longer in the stream.
    pub(super) fn drop_deleted(&mut self, id: StreamId) {
        if self.group.acknowledge(id) {
            self.record.dropped.push(id);
        }
    }

    fn finish(self, old_position: (StreamId, Option<u64>)) {
        if let Some(consumer) = self.group.consumer_mut(self.consumer) {
            consumer.seen_at = self.now;
            if self.active {
                consumer.active_at = Some(self.now);
            }
        }
        let position = (self.group.last_id, self.group.entries_read);
        self.record.moved_to = (position != old_position).then_some(position);
    }
}

impl Record {
    fn is_empty(&self) -> bool {
        !self.created_consumer
            && self.handed_out.is_empty()
            && self.dropped.is_empty()
            && self.moved_to.is_none()
    }
}

/// The count after one more delivery.
pub(super) fn one_more(deliveries: u64) -> u64 {
    deliveries.saturating_add(1).min(MAX_DELIVERIES)
}

/// The milliseconds since an entry was delivered.
pub(super) fn idle_time(pending: &Pending, now: UnixMillis) -> i64 {
    now.saturating_sub(pending.delivered_at).max(0)
}
