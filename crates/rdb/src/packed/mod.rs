//! The peers' compact in-memory encodings, which they save verbatim inside a string.

mod intset;
pub(crate) mod listpack;
mod ziplist;
mod zipmap;

use minium_collections::Bytes;
use minium_text::{NumberText, parse_int};

use crate::error::{Fault, Result, ensure};

/// Ends a listpack, a ziplist or a zipmap.
const END: u8 = 0xFF;

#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Intset,
    Listpack,
    Ziplist,
    Zipmap,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Element<'a> {
    Integer(i64),
    String(&'a [u8]),
}

impl<'a> Element<'a> {
    #[inline]
    pub fn text(self) -> Bytes<'a> {
        match self {
            Self::Integer(integer) => Bytes::Number(NumberText::int(integer)),
            Self::String(string) => Bytes::Stored(string),
        }
    }

    #[inline]
    pub fn integer(self) -> Result<i64> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::String(string) => parse_int(string),
        }
        .ok_or(Fault::Damaged("text in place of an integer"))
    }
}

/// Walks packed elements, checking the structure on the way.
pub(crate) struct Elements<'a> {
    packing: Packing,
    /// The elements yet to come, without the end mark.
    body: Cursor<'a>,
    /// What the header says, unless there are too many elements for it to count.
    claimed: Option<usize>,
    seen: usize,
    /// The size of the element before this one, which in an intset is that of all.
    previous_bytes: usize,
}

impl<'a> Elements<'a> {
    pub fn new(packing: Packing, bytes: &'a [u8]) -> Result<Self> {
        let mut elements = Self {
            packing,
            body: Cursor::new(bytes),
            claimed: None,
            seen: 0,
            previous_bytes: 0,
        };
        match packing {
            Packing::Intset => intset::open(&mut elements),
            Packing::Listpack => listpack::open(&mut elements),
            Packing::Ziplist => ziplist::open(&mut elements),
            Packing::Zipmap => zipmap::open(&mut elements),
        }?;
        Ok(elements)
    }

    /// `None` at the end, once the number of elements has been checked.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<Element<'a>>> {
        if self.body.is_empty() {
            let as_claimed = self.claimed.is_none_or(|claimed| claimed == self.seen);
            return ensure(as_claimed, "a wrong count of elements").map(|()| None);
        }
        let element = match self.packing {
            Packing::Intset => intset::next(self),
            Packing::Listpack => listpack::next(self),
            Packing::Ziplist => ziplist::next(self),
            Packing::Zipmap => zipmap::next(self),
        }?;
        self.seen += 1;
        Ok(Some(element))
    }

    /// An element that has to be there.
    #[inline(always)]
    pub fn required(&mut self) -> Result<Element<'a>> {
        self.next()?.ok_or(Fault::Damaged("a missing element"))
    }

    /// Checks the total size with which listpacks and ziplists begin.
    fn check_size(&mut self) -> Result<()> {
        let size = self.body.0.len();
        ensure(self.body.unsigned(4)? == size, "a wrong total size")
    }

    /// Reads the 16-bit count of a listpack or a ziplist.
    fn read_count(&mut self) -> Result<()> {
        self.claimed = Some(self.body.unsigned(2)?).filter(|&count| count < u16::MAX.into());
        Ok(())
    }

    fn strip_end(&mut self) -> Result<()> {
        let body = self.body.0.strip_suffix(&[END]);
        self.body.0 = body.ok_or(Fault::Damaged("a missing end mark"))?;
        Ok(())
    }
}

/// Consumes a slice from the front.
pub(crate) struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn peek<const N: usize>(&self) -> Option<&'a [u8; N]> {
        self.0.first_chunk()
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        match self.0.split_off(..len) {
            Some(taken) => Ok(taken),
            None => Err(Fault::Damaged("an element that overruns its container")),
        }
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    /// A little-endian number of `width` bytes.
    #[inline]
    fn unsigned(&mut self, width: usize) -> Result<usize> {
        let bytes = self.take(width)?.iter();
        Ok(bytes.rfold(0, |high, &low| high << 8 | usize::from(low)))
    }

    #[inline]
    fn integer(&mut self, width: usize) -> Result<Element<'a>> {
        Ok(Element::Integer(signed_little_endian(self.take(width)?)))
    }

    #[inline]
    fn string(&mut self, len: usize) -> Result<Element<'a>> {
        self.take(len).map(Element::String)
    }
}

/// Widens one to eight bytes, keeping the sign.
#[inline]
pub(crate) fn signed_little_endian(bytes: &[u8]) -> i64 {
    let unused_bits = 64 - 8 * bytes.len();
    let value = bytes
        .iter()
        .rfold(0, |high, &low| high << 8 | i64::from(low));
    value << unused_bits >> unused_bits
}
