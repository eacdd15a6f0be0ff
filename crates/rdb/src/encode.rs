//! Writes values.
//!
//! Collections go out member by member. Every release of the peers loads that, and it needs no
//! buffer.

use minium_collections::list::{End, Ledger};
use minium_collections::{Collection, Entry, Hash, List, Set, SortedSet, Stream, ValueType, View};

use crate::dialect::{Dialect, has_deadlines, has_redis_stream_state};
use crate::format::{VALKEY_NO_DEADLINE, kind};
use crate::output::Output;
use crate::stream;

/// The oldest kind of record that holds as much of the value as `dialect` can.
#[inline]
pub(crate) fn kind(entry: &Entry, dialect: Dialect) -> u8 {
    match (entry.value_type(), dialect) {
        (ValueType::String, _) => kind::STRING,
        (ValueType::List, _) => kind::LIST,
        (ValueType::Set, _) => kind::SET,
        (ValueType::SortedSet, _) => kind::SORTED_SET,
        (ValueType::Hash, Dialect::Redis) if has_deadlines::<Hash>(entry) => kind::EXPIRING_HASH,
        (ValueType::Hash, Dialect::Valkey) if has_deadlines::<Hash>(entry) => {
            kind::VALKEY_EXPIRING_HASH
        }
        (ValueType::Hash, _) => kind::HASH,
        (ValueType::Stream, Dialect::Redis) if has_redis_stream_state(entry) => {
            kind::STREAM_WITH_RELEASES
        }
        (ValueType::Stream, _) => kind::STREAM_WITH_ACTIVE_TIMES,
    }
}

/// Writes a value as the kind of record that [`kind()`] chose for it.
#[inline]
pub(crate) fn value(output: &mut impl Output, entry: &Entry, kind: u8) {
    match entry.value_type() {
        ValueType::String => output.string(&entry.text().expect("a string")),
        ValueType::List => list(output, view(entry)),
        ValueType::Set => set(output, view(entry)),
        ValueType::SortedSet => sorted_set(output, view(entry)),
        ValueType::Hash => hash(output, view(entry), kind),
        ValueType::Stream => stream::write(output, view::<Stream>(entry).stream(), kind),
    }
}

#[inline]
pub(crate) fn view<T: Collection>(entry: &Entry) -> View<'_, T> {
    entry.view().expect("the type was matched")
}

/// Elements that are out of the list are back at their ends, the first of the annex outermost.
fn list(output: &mut impl Output, list: View<List>) {
    let held_at = |end| {
        let held = list.ledger().into_iter().flat_map(Ledger::iter);
        held.filter_map(move |(_, _, held)| (held.lease.end == end).then_some(&*held.element))
    };
    let right: Vec<_> = held_at(End::Right).collect();
    output.count(list.len() + list.held_count());
    held_at(End::Left)
        .chain(list.iter())
        .chain(right.into_iter().rev())
        .for_each(|element| output.string(element));
}

fn set(output: &mut impl Output, set: View<Set>) {
    output.count(set.len());
    set.iter().for_each(|member| output.string(member.as_ref()));
}

fn sorted_set(output: &mut impl Output, set: View<SortedSet>) {
    output.count(set.len());
    for (member, score) in set.iter() {
        output.string(member);
        output.raw(&score.to_le_bytes());
    }
}

fn hash(output: &mut impl Output, hash: View<Hash>, kind: u8) {
    let earliest = hash.member_deadlines().next().map_or(0, |(_, at)| at);
    if kind == kind::EXPIRING_HASH {
        output.time(earliest);
    }
    output.count(hash.len());
    for (name, value) in hash.iter() {
        if kind == kind::EXPIRING_HASH {
            let deadline = hash.member_deadline(name);
            output.length(deadline.map_or(0, |at| at.abs_diff(earliest) + 1));
        }
        output.string(name);
        output.string(value);
        if kind == kind::VALKEY_EXPIRING_HASH {
            output.time(hash.member_deadline(name).unwrap_or(VALKEY_NO_DEADLINE));
        }
    }
}
