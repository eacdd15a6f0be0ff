//! What a dialect has no room for, in aux fields that follow the key's record.
//!
//! Each field holds a few whole items, and each item begins with a byte that says what it is.

use minium_collections::list::Ledger;
use minium_collections::stream::Group;
use minium_collections::{
    Edit, Entry, Expiring, Hash, List, Set, SortedSet, Stream, UnixMillis, ValueType, View,
};

use crate::encode::view;
use crate::error::{Fault, Result, ensure};
use crate::format::opcode;
use crate::input::Input;
use crate::output::Output;
use crate::{leases, stream};

const NAME: &[u8] = b"minium-annex";
/// A field is closed once it holds this much.
const FIELD_BYTES: usize = 16 * 1024;

/// A member, and its deadline.
const MEMBER_DEADLINE: u8 = 1;
/// A group, and a pending id that no consumer holds.
const RELEASED_ENTRY: u8 = 2;
/// A group, and the consumer that stood in for nobody.
const STAND_IN_CONSUMER: u8 = 3;
/// What a stream remembers of its producers.
const PRODUCERS: u8 = 4;
/// The lease under which a list's outermost element is out of it.
const HELD_ELEMENT: u8 = 5;
/// The index of an element that has come back to its list, and its deliveries.
const RETURNED_ELEMENT: u8 = 6;
/// How many of a list's deliveries were not an element's first.
const REDELIVERIES: u8 = 7;

/// Gathers items into fields.
struct Items<'a, O> {
    output: &'a mut O,
    field: Vec<u8>,
}

impl<O: Output> Items<'_, O> {
    /// Starts an item, and returns where its content goes.
    fn add(&mut self, item: u8) -> &mut Vec<u8> {
        if self.field.len() >= FIELD_BYTES {
            self.close_field();
        }
        self.field.push(item);
        &mut self.field
    }

    fn close_field(&mut self) {
        self.output.aux(NAME, &self.field);
        self.field.clear();
    }

    fn add_deadlines<T: Expiring>(&mut self, collection: View<T>) {
        for (member, deadline) in collection.member_deadlines() {
            let item = self.add(MEMBER_DEADLINE);
            item.string(member);
            item.time(deadline);
        }
    }

    fn add_ledger(&mut self, ledger: &Ledger) {
        for (stage, receipt, held) in ledger.iter() {
            leases::write(self.add(HELD_ELEMENT), stage, receipt, &held.lease);
        }
        for (index, deliveries) in ledger.returned() {
            let item = self.add(RETURNED_ELEMENT);
            item.count(index);
            item.length(deliveries.into());
        }
        self.add(REDELIVERIES).length(ledger.redeliveries());
    }

    fn add_stream_state(&mut self, stream: &Stream) {
        for (name, group) in stream.groups() {
            let Some(stand_in) = stream::stand_in_name(group) else {
                continue;
            };
            for id in group.released() {
                let item = self.add(RELEASED_ENTRY);
                item.string(name);
                stream::write_raw_id(item, id);
            }
            let item = self.add(STAND_IN_CONSUMER);
            item.string(name);
            item.string(&stand_in);
        }
        if let Some(idempotence) = &stream.idempotence {
            stream::write_producers(self.add(PRODUCERS), idempotence);
        }
    }
}

/// Whether `entry` has figures that a file keeps, though they are no loss to a peer.
#[inline]
pub(crate) fn has_statistics(entry: &Entry) -> bool {
    let ledger = entry.view::<List>().unwrap_or_default().ledger();
    ledger.is_some_and(|ledger| ledger.redeliveries() > 0)
}

/// Writes all that the portable dialect lacks of `entry`.
pub(crate) fn write(output: &mut impl Output, entry: &Entry) {
    let field = Vec::new();
    let mut items = Items { output, field };
    match entry.value_type() {
        ValueType::Hash => items.add_deadlines(view::<Hash>(entry)),
        ValueType::Set => items.add_deadlines(view::<Set>(entry)),
        ValueType::SortedSet => items.add_deadlines(view::<SortedSet>(entry)),
        ValueType::Stream => items.add_stream_state(view::<Stream>(entry).stream()),
        ValueType::List => {
            if let Some(ledger) = view::<List>(entry).ledger() {
                items.add_ledger(ledger);
            }
        }
        ValueType::String => {}
    }
    items.close_field();
}

/// Completes `entry` with the annex that comes next, if one does.
#[inline]
pub(crate) fn read(input: &mut Input, entry: &mut Entry) -> Result<()> {
    while input.skip_if(&[&[opcode::AUX, NAME.len() as u8], NAME])? {
        let mut items = Input::from_bytes(input.string()?);
        while !items.is_drained() {
            read_item(&mut items, entry)?;
        }
    }
    Ok(())
}

fn read_item(items: &mut Input, entry: &mut Entry) -> Result<()> {
    match (items.byte()?, entry.value_type()) {
        (MEMBER_DEADLINE, ValueType::Hash) => read_deadline::<Hash>(items, entry),
        (MEMBER_DEADLINE, ValueType::Set) => read_deadline::<Set>(items, entry),
        (MEMBER_DEADLINE, ValueType::SortedSet) => read_deadline::<SortedSet>(items, entry),
        (item, ValueType::List) => {
            let mut list = Edit::<List>::new(entry).expect("the type was matched");
            read_list_item(items, item, &mut list)
        }
        (item, ValueType::Stream) => {
            let mut stream = Edit::<Stream>::new(entry).expect("the type was matched");
            read_stream_item(items, item, stream.stream_mut())
        }
        _ => Err(UNKNOWN_ITEM),
    }
}

const UNKNOWN_ITEM: Fault = Fault::Unsupported("state saved by a newer Minium");

fn read_deadline<T: Expiring>(items: &mut Input, entry: &mut Entry) -> Result<()> {
    let mut collection = Edit::<T>::new(entry).expect("the type was matched");
    let member = items.string()?.to_vec();
    let exists = T::has_member(collection.view(), &member);
    ensure(exists, "a deadline without a member")?;
    set_deadline(&mut collection, &member, items.time()?)
}

/// Gives an existing member its deadline.
pub(crate) fn set_deadline<T: Expiring>(
    collection: &mut Edit<T>,
    member: &[u8],
    deadline: UnixMillis,
) -> Result<()> {
    ensure(deadline >= 0, "a negative deadline")?;
    collection.set_member_deadline(member, Some(deadline));
    Ok(())
}

fn read_list_item(items: &mut Input, item: u8, list: &mut Edit<List>) -> Result<()> {
    match item {
        HELD_ELEMENT => {
            let (stage, receipt, lease) = leases::read(items)?;
            ensure(
                list.restore_held(stage, receipt, lease),
                "a lease that does not fit its list",
            )
        }
        RETURNED_ELEMENT => {
            let index = usize::try_from(items.length()?).unwrap_or(usize::MAX);
            let exists = list.restore_deliveries(index, leases::read_deliveries(items)?);
            ensure(exists, "deliveries without an element")
        }
        REDELIVERIES => {
            list.restore_redeliveries(items.length()?);
            Ok(())
        }
        _ => Err(UNKNOWN_ITEM),
    }
}

fn read_stream_item(items: &mut Input, item: u8, stream: &mut Stream) -> Result<()> {
    match item {
        RELEASED_ENTRY => {
            let group = read_group(items, stream)?;
            let id = stream::read_raw_id(items)?;
            let pending = group.pending(id);
            let pending = pending.ok_or(Fault::Damaged("a released entry that is not pending"))?;
            group.release(id, pending.deliveries);
            Ok(())
        }
        STAND_IN_CONSUMER => {
            let held = read_group(items, stream)?.delete_consumer(items.string()?);
            ensure(held == Some(0), "a stand-in consumer that holds entries")
        }
        PRODUCERS => {
            stream.idempotence = Some(Box::new(stream::read_producers(items)?));
            Ok(())
        }
        _ => Err(UNKNOWN_ITEM),
    }
}

fn read_group<'a>(items: &mut Input, stream: &'a mut Stream) -> Result<&'a mut Group> {
    let group = stream.group_mut(items.string()?);
    group.ok_or(Fault::Damaged("an unknown consumer group"))
}
