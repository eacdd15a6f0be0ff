//! String values: integers as integers, short text beside the key, long text behind a pointer.

use std::ops::Deref;

use minium_text::{NumberText, bulk, parse_int};
use triomphe::Arc;

use crate::buffer::Buffer;
use crate::{Collection, Edit, Entry, Tag, UnixMillis, ValueType, View};

/// Longer strings get an allocation of their own, which snapshots share instead of copying.
const MAX_INLINE_BYTES: usize = 16 * 1024;
/// The longest string that Redis calls `embstr`.
const MAX_EMBEDDED_BYTES: usize = 44;

/// A long string.
#[derive(Clone)]
pub struct Text(Arc<Vec<u8>>);

/// A string or a member, which may have been stored as an integer.
#[derive(Clone, Copy, Debug)]
pub enum Bytes<'a> {
    Stored(&'a [u8]),
    Number(NumberText),
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Stored(bytes) => bytes,
            Self::Number(text) => text,
        }
    }
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Collection for Text {
    const TYPE: ValueType = ValueType::String;

    fn count(view: View<'_, Self>) -> usize {
        view.bytes().len()
    }

    fn is_vacant(_: View<'_, Self>) -> bool {
        false
    }

    fn encoding(view: View<'_, Self>) -> &'static str {
        if view.len() <= MAX_EMBEDDED_BYTES {
            "embstr"
        } else {
            "raw"
        }
    }

    fn memory_usage(&self) -> usize {
        self.0.capacity()
    }
}

impl<'a> View<'a, Text> {
    #[inline]
    fn bytes(self) -> &'a [u8] {
        match self {
            Self::Packed(bytes) => bytes,
            Self::Large(text) => &text.0,
        }
    }
}

impl Entry {
    #[inline]
    pub fn new_text(tag: Tag, key: &[u8], text: &[u8], deadline: Option<UnixMillis>) -> Self {
        let string = Some(ValueType::String);
        if let Some(integer) = parse_int(text) {
            let bytes = integer.to_le_bytes();
            Self::with_payload(tag, key, deadline, None, &bytes[..width(integer)])
        } else if text.len() <= MAX_INLINE_BYTES {
            Self::with_payload(tag, key, deadline, string, text)
        } else {
            let mut entry = Self::with_payload(tag, key, deadline, string, &[]);
            entry.set_text(text);
            entry
        }
    }

    /// `None` if the value is not a string.
    #[inline]
    pub fn text(&self) -> Option<Bytes<'_>> {
        match self.view::<Text>() {
            Some(view) => Some(Bytes::Stored(view.bytes())),
            None => Some(Bytes::Number(NumberText::int(self.stored_integer()?))),
        }
    }

    /// Replaces the value, of whatever type, reusing the allocation where it can.
    #[inline]
    pub fn set_text(&mut self, text: &[u8]) {
        if let Some(integer) = parse_int(text) {
            self.set_integer(integer);
        } else if text.len() <= MAX_INLINE_BYTES {
            self.set_packed(ValueType::String, text);
        } else {
            self.set_large(Text(Arc::new(bulk::to_vec(text))));
        }
    }

    #[inline]
    fn set_integer(&mut self, integer: i64) {
        self.set_payload(None, &integer.to_le_bytes()[..width(integer)]);
    }

    #[inline]
    fn stored_integer(&self) -> Option<i64> {
        let (top, rest) = self.integer_bytes()?.split_last()?;
        let top = i64::from(*top as i8);
        Some(
            rest.iter()
                .rfold(top, |high, low| high << 8 | i64::from(*low)),
        )
    }
}

/// The fewest bytes that hold `integer` with its sign.
#[inline]
pub(crate) fn width(integer: i64) -> usize {
    let magnitude_bits = i64::BITS - (integer ^ (integer >> 63)).leading_zeros();
    magnitude_bits as usize / 8 + 1
}

impl Edit<'_, Text> {
    #[inline]
    pub fn text(&self) -> Bytes<'_> {
        self.entry.text().expect("the type was checked")
    }

    /// The value, if it spells an integer.
    #[inline]
    pub fn integer(&self) -> Option<i64> {
        self.entry
            .stored_integer()
            .or_else(|| parse_int(&self.text()))
    }

    #[inline]
    pub fn set(&mut self, text: &[u8]) {
        self.entry.set_text(text);
        self.mark_changed();
    }

    #[inline]
    pub fn set_integer(&mut self, integer: i64) {
        self.entry.set_integer(integer);
        self.mark_changed();
    }

    /// The bytes to change in place, padded with zeros to at least `min_len`.
    pub fn padded_mut(&mut self, min_len: usize) -> &mut [u8] {
        self.mark_changed();
        if let Some(integer) = self.entry.stored_integer() {
            self.set_packed(&NumberText::int(integer));
        }
        let len = self.view().len();
        if min_len > MAX_INLINE_BYTES && !self.entry.is_large() {
            self.set_large(Text(Arc::new(self.bytes().to_vec())));
        }
        if !self.entry.is_large() {
            self.splice(len..len, min_len.saturating_sub(len)).fill(0);
            return self.bytes_mut();
        }
        let bytes = Arc::make_mut(&mut self.large_mut().expect("a large string").0);
        bytes.resize(len.max(min_len), 0);
        bytes
    }
}
