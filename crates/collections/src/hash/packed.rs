//! The small form of a hash: fields in the order they came in.
//!
//! ```text
//! count | (name length | value length | name | value)...
//! ```
//!
//! The numbers are varints. Both lengths come first, so a search skips a field in one step.

use std::ops::Range;

use crate::buffer::Buffer;
use crate::packed::{item_len, read_varint, same_bytes, varint_len, write_varint};
use crate::paged_map::Pair;

#[inline]
pub(super) fn count(bytes: &[u8]) -> usize {
    read_varint(bytes).map_or(0, |(count, _)| count)
}

/// The fields that are yet to be read.
#[derive(Clone)]
pub(super) struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self(read_varint(bytes).map_or(&[], |(_, fields)| fields))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Pair<'a>;

    #[inline]
    fn next(&mut self) -> Option<Pair<'a>> {
        let (name_len, rest) = read_varint(self.0)?;
        let (value_len, rest) = read_varint(rest)?;
        let (field, rest) = rest.split_at(name_len + value_len);
        self.0 = rest;
        Some(field.split_at(name_len))
    }
}

/// Where the field with this name lies, lengths included, and its value.
#[inline]
pub(super) fn find<'a>(bytes: &'a [u8], name: &[u8]) -> Option<(Range<usize>, &'a [u8])> {
    let mut fields = Fields::new(bytes);
    loop {
        let start = bytes.len() - fields.0.len();
        let (found, value) = fields.next()?;
        if same_bytes(found, name) {
            return Some((start..bytes.len() - fields.0.len(), value));
        }
    }
}

/// Writes a field over the one that [`find`] found.
#[inline]
pub(super) fn replace(buffer: &mut impl Buffer, field: Range<usize>, name: &[u8], value: &[u8]) {
    let out = buffer.splice(field, item_len(name) + item_len(value));
    write_field(out, (name, value));
}

/// Puts distinct fields into an empty buffer.
#[inline]
pub(super) fn fill<'a>(
    buffer: &mut impl Buffer,
    fields: impl ExactSizeIterator<Item = Pair<'a>> + Clone,
) {
    let count = fields.len();
    if count > 0 {
        let size = |(name, value)| item_len(name) + item_len(value);
        let len = varint_len(count) + fields.clone().map(size).sum::<usize>();
        fields.fold(write_varint(buffer.splice(0..0, len), count), write_field);
    }
}

/// Returns what is left of `out`.
#[inline]
fn write_field<'a>(out: &'a mut [u8], (name, value): Pair) -> &'a mut [u8] {
    let out = write_varint(write_varint(out, name.len()), value.len());
    let (name_out, out) = out.split_at_mut(name.len());
    let (value_out, rest) = out.split_at_mut(value.len());
    name_out.copy_from_slice(name);
    value_out.copy_from_slice(value);
    rest
}

#[inline]
pub(super) fn push(buffer: &mut impl Buffer, name: &[u8], value: &[u8]) {
    set_count(buffer, count(buffer.bytes()) + 1);
    let end = buffer.bytes().len();
    replace(buffer, end..end, name, value);
}

pub(super) fn remove(buffer: &mut impl Buffer, field: Range<usize>) {
    buffer.splice(field, 0);
    set_count(buffer, count(buffer.bytes()) - 1);
}

#[inline]
fn set_count(buffer: &mut impl Buffer, new: usize) {
    let bytes = buffer.bytes();
    let old = 0..bytes.len() - Fields::new(bytes).0.len();
    if new == 0 {
        buffer.splice(old, 0);
    } else {
        write_varint(buffer.splice(old, varint_len(new)), new);
    }
}
