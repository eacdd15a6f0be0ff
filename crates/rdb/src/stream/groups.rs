//! Consumer groups: `name | last id | entries read | pending entries | consumers | released ids`.

use minium_collections::stream::{Group, StreamId};
use minium_collections::{Stream, UnixMillis};

use super::{read_id, read_raw_id, write_id, write_raw_id};
use crate::error::{Fault, Result, ensure};
use crate::format::kind;
use crate::input::Input;
use crate::output::Output;

const UNKNOWN_ENTRIES_READ: u64 = u64::MAX;
const NEVER_ACTIVE: UnixMillis = -1;

/// A pending entry, whose holder is named further on.
struct Delivery {
    id: StreamId,
    at: UnixMillis,
    count: u64,
    holder: Option<Holder>,
}

#[derive(Clone, Copy)]
enum Holder {
    /// The consumer that was read in this place.
    Consumer(usize),
    Nobody,
}

pub(super) fn read(input: &mut Input, kind: u8, stream: &mut Stream) -> Result<()> {
    let name = input.string()?.to_vec();
    let last_id = read_id(input)?;
    let entries_read = if kind >= kind::STREAM_WITH_COUNTERS {
        Some(input.length()?).filter(|&read| read != UNKNOWN_ENTRIES_READ)
    } else {
        stream.entries_up_to(last_id)
    };
    let mut group = Group::new(last_id, entries_read);

    let mut deliveries = read_deliveries(input)?;
    let mut consumers = Vec::new();
    for _ in 0..input.length()? {
        let holder = Holder::Consumer(consumers.len());
        consumers.push(read_consumer(input, kind, &mut group)?);
        for _ in 0..input.length()? {
            read_held(input, &mut deliveries, holder)?;
        }
    }
    if kind >= kind::STREAM_WITH_RELEASES {
        for _ in 0..input.length()? {
            let delivery = read_held(input, &mut deliveries, Holder::Nobody)?;
            group.release(delivery.id, delivery.count);
        }
    }

    for delivery in deliveries {
        let holder = delivery.holder;
        let holder = holder.ok_or(Fault::Damaged("a pending entry without a consumer"))?;
        if let Holder::Consumer(place) = holder {
            group.assign(delivery.id, &consumers[place], delivery.at, delivery.count);
        }
    }
    ensure(stream.create_group(&name, group), "a repeated group")
}

fn read_deliveries(input: &mut Input) -> Result<Vec<Delivery>> {
    let mut deliveries = Vec::new();
    for _ in 0..input.length()? {
        deliveries.push(Delivery {
            id: read_raw_id(input)?,
            at: input.time()?,
            count: input.length()?,
            holder: None,
        });
    }
    let in_order = deliveries.is_sorted_by(|first, second| first.id < second.id);
    ensure(in_order, "pending entries out of order")?;
    Ok(deliveries)
}

/// Adds a consumer to `group`, and returns its name.
fn read_consumer(input: &mut Input, kind: u8, group: &mut Group) -> Result<Vec<u8>> {
    let name = input.string()?.to_vec();
    let seen_at = input.time()?;
    let active_at = if kind >= kind::STREAM_WITH_ACTIVE_TIMES {
        input.time()?
    } else {
        seen_at
    };
    ensure(group.create_consumer(&name, seen_at), "a repeated consumer")?;
    let consumer = group.consumer_mut(&name).expect("just created");
    consumer.active_at = (active_at != NEVER_ACTIVE).then_some(active_at);
    Ok(name)
}

/// Reads the id of an entry that `holder` holds.
fn read_held<'a>(
    input: &mut Input,
    deliveries: &'a mut [Delivery],
    holder: Holder,
) -> Result<&'a Delivery> {
    let id = read_raw_id(input)?;
    let place = deliveries.binary_search_by_key(&id, |delivery| delivery.id);
    let place = place.map_err(|_| Fault::Damaged("a held entry that is not pending"))?;
    let earlier_holder = deliveries[place].holder.replace(holder);
    ensure(earlier_holder.is_none(), "an entry that is held twice")?;
    Ok(&deliveries[place])
}

pub(super) fn write(output: &mut impl Output, kind: u8, name: &[u8], group: &Group) {
    output.string(name);
    write_id(output, group.last_id);
    output.length(group.entries_read.unwrap_or(UNKNOWN_ENTRIES_READ));

    output.count(group.pending_count());
    for (id, pending) in group.pending_from(StreamId::MIN) {
        write_raw_id(output, id);
        output.time(pending.delivered_at);
        output.length(pending.deliveries);
    }

    let has_releases = kind >= kind::STREAM_WITH_RELEASES;
    let stand_in = stand_in_name(group).filter(|_| !has_releases);
    output.count(group.consumer_count() + usize::from(stand_in.is_some()));
    for consumer in group.consumers() {
        write_consumer(
            output,
            consumer.name(),
            consumer.seen_at,
            consumer.active_at,
        );
        output.count(consumer.pending_count());
        for id in consumer.pending_from(StreamId::MIN) {
            write_raw_id(output, id);
        }
    }

    if let Some(name) = &stand_in {
        write_consumer(output, name, 0, None);
    }
    if has_releases || stand_in.is_some() {
        output.count(group.released_count());
        for id in group.released() {
            write_raw_id(output, id);
        }
    }
}

fn write_consumer(
    output: &mut impl Output,
    name: &[u8],
    seen_at: UnixMillis,
    active_at: Option<UnixMillis>,
) {
    output.string(name);
    output.time(seen_at);
    output.time(active_at.unwrap_or(NEVER_ACTIVE));
}

/// Older records need a consumer for every pending entry, so released ones go to a made-up one.
/// They have been idle since 1970, and the next `XAUTOCLAIM` takes them.
pub(crate) fn stand_in_name(group: &Group) -> Option<Vec<u8>> {
    (group.released_count() > 0).then(|| {
        let mut name = b"released".to_vec();
        while group.consumer(&name).is_some() {
            name.push(b'_');
        }
        name
    })
}
