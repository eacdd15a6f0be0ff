//! A stream's entries, in nodes. A node is its base id and a listpack:
//!
//! ```text
//! head:   live entries | deleted entries | count of names | names | 0
//! entry:  flags | ms - base ms | seq - base seq | content | count of elements before this one
//! content, if flagged as having the head's names:  values
//! content, otherwise:                              count of fields | (name | value)*
//! ```

use minium_collections::stream::{BlockLimits, StreamEntry, StreamId};
use minium_collections::{Bytes, Stream};

use crate::error::{Fault, Result, ensure};
use crate::input::Input;
use crate::output::Output;
use crate::packed::listpack::Builder;
use crate::packed::{Elements, Packing};

const DELETED: i64 = 1;
const HAS_HEAD_NAMES: i64 = 2;
/// The flags and the two parts of the id.
const ELEMENTS_BEFORE_CONTENT: usize = 3;

/// A node stores names once, and entries may not: this bounds how far a hostile one can swell.
const MAX_SWELLING: usize = 1024;

pub(super) fn read(input: &mut Input, stream: &mut Stream) -> Result<()> {
    let base = input.string()?.try_into();
    let base = base.map_err(|_| Fault::Damaged("a node without a base id"))?;
    let base = StreamId::from(u128::from_be_bytes(base));
    let node = input.string()?;
    let mut elements = Elements::new(Packing::Listpack, node)?;

    let live = integer(&mut elements)?;
    let _deleted = integer(&mut elements)?;
    let mut names = Vec::new();
    for _ in 0..integer(&mut elements)? {
        names.push(elements.required()?.text());
    }
    ensure(integer(&mut elements)? == 0, "an unended list of names")?;
    let name_bytes: usize = names.iter().map(|name| name.len()).sum();
    let mut allowance = node.len() * MAX_SWELLING;

    let len_before = stream.len();
    let mut fields: Vec<(Bytes, Bytes)> = Vec::new();
    while let Some(flags) = elements.next()? {
        let flags = flags.integer()?;
        let ms = base.ms.wrapping_add_signed(integer(&mut elements)?);
        let seq = base.seq.wrapping_add_signed(integer(&mut elements)?);

        fields.clear();
        let has_head_names = flags & HAS_HEAD_NAMES != 0;
        if has_head_names {
            ensure(allowance >= name_bytes, "a node that swells too far")?;
            allowance -= name_bytes;
            for &name in &names {
                fields.push((name, elements.required()?.text()));
            }
        } else {
            for _ in 0..integer(&mut elements)? {
                fields.push((elements.required()?.text(), elements.required()?.text()));
            }
        }
        let size = element_count(fields.len(), has_head_names);
        ensure(integer(&mut elements)? == size, "a wrong size of entry")?;

        if flags & DELETED == 0 {
            let id = StreamId::new(ms, seq);
            ensure(id > stream.last_id, "entries out of order")?;
            ensure(!fields.is_empty(), "an entry without fields")?;
            let fields = fields.iter().map(|(name, value)| (&**name, &**value));
            stream.append(id, fields, BlockLimits::default());
        }
    }
    let appended = (stream.len() - len_before) as i64;
    ensure(appended == live, "a wrong count of entries")
}

pub(super) fn write_all(output: &mut impl Output, stream: &Stream) {
    output.count(nodes(stream).count());
    for entries in nodes(stream) {
        output.string(&u128::from(entries[0].id).to_be_bytes());
        output.string(&pack(&entries));
    }
}

/// Cuts the entries into nodes of the size that the peers make by default.
fn nodes(stream: &Stream) -> impl Iterator<Item = Vec<StreamEntry<'_>>> {
    let limits = BlockLimits::default();
    let mut entries = stream.iter().peekable();
    std::iter::from_fn(move || {
        let mut node = vec![entries.next()?];
        let mut bytes = content_bytes(&node[0]);
        while node.len() < limits.entries
            && let Some(entry) = entries.next_if(|entry| {
                bytes += content_bytes(entry);
                bytes <= limits.bytes
            })
        {
            node.push(entry);
        }
        Some(node)
    })
}

fn content_bytes(entry: &StreamEntry) -> usize {
    let fields = entry.fields.clone();
    fields.map(|(name, value)| name.len() + value.len()).sum()
}

fn pack(entries: &[StreamEntry]) -> Vec<u8> {
    let head = &entries[0];
    let mut listpack = Builder::new();
    for count in [entries.len(), 0, head.fields.len()] {
        listpack.integer(count as i64);
    }
    names(head).for_each(|name| listpack.string(name));
    listpack.integer(0);

    for entry in entries {
        let has_head_names = names(entry).eq(names(head));
        listpack.integer(if has_head_names { HAS_HEAD_NAMES } else { 0 });
        listpack.integer(entry.id.ms.wrapping_sub(head.id.ms) as i64);
        listpack.integer(entry.id.seq.wrapping_sub(head.id.seq) as i64);
        if !has_head_names {
            listpack.integer(entry.fields.len() as i64);
        }
        for (name, value) in entry.fields.clone() {
            if !has_head_names {
                listpack.string(name);
            }
            listpack.string(value);
        }
        listpack.integer(element_count(entry.fields.len(), has_head_names));
    }
    listpack.finish()
}

fn names<'a>(entry: &StreamEntry<'a>) -> impl Iterator<Item = &'a [u8]> {
    entry.fields.clone().map(|(name, _)| name)
}

fn element_count(fields: usize, has_head_names: bool) -> i64 {
    let content = if has_head_names {
        fields
    } else {
        1 + 2 * fields
    };
    (ELEMENTS_BEFORE_CONTENT + content) as i64
}

#[inline]
fn integer(elements: &mut Elements) -> Result<i64> {
    elements.required()?.integer()
}
