//! Reads lengths, strings and numbers from a source, keeping its checksum.

use std::io::{self, Read};
use std::ops::Range;

use crc_fast::Digest;
use minium_collections::UnixMillis;
use minium_text::NumberText;

use crate::error::{Fault, Result, ensure};
use crate::format::{self, prefix};
use crate::lzf;
use crate::packed::signed_little_endian;

/// How much is asked of the source at a time.
const CHUNK_BYTES: usize = 256 * 1024;
/// No setting allows a longer one.
const MAX_STRING_BYTES: u64 = u32::MAX as u64;

pub(crate) struct Input<'a> {
    source: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    /// The part of the buffer that is filled but not yet consumed.
    unread: Range<usize>,
    /// The length and the checksum of all that came before the buffer.
    earlier_bytes: u64,
    earlier_checksum: Digest,
    /// The last string, if it was stored as an integer or compressed.
    number: NumberText,
    expanded: Vec<u8>,
}

impl<'a> Input<'a> {
    pub fn new(source: impl Read + 'a) -> Self {
        Self::with_buffer(Box::new(source), vec![0; CHUNK_BYTES], 0)
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self::with_buffer(Box::new(io::empty()), bytes.to_vec(), bytes.len())
    }

    fn with_buffer(source: Box<dyn Read + 'a>, buffer: Vec<u8>, filled: usize) -> Self {
        Self {
            source,
            buffer,
            unread: 0..filled,
            earlier_bytes: 0,
            earlier_checksum: format::checksum(),
            number: NumberText::default(),
            expanded: Vec::new(),
        }
    }

    /// How many bytes have been consumed.
    pub fn offset(&self) -> u64 {
        self.earlier_bytes + self.unread.start as u64
    }

    /// The checksum of the bytes consumed.
    pub fn checksum(&self) -> u64 {
        let mut checksum = self.earlier_checksum;
        checksum.update(&self.buffer[..self.unread.start]);
        checksum.finalize()
    }

    /// Whether bytes given to [`Self::from_bytes`] are all consumed.
    pub fn is_drained(&self) -> bool {
        self.unread.is_empty()
    }

    /// All that has not been consumed.
    pub fn into_rest(self) -> impl Read + 'a {
        io::Cursor::new(self.buffer[self.unread].to_vec()).chain(self.source)
    }

    /// Consumes `parts` if they come next. Reads no further ahead than it takes to tell.
    #[inline]
    pub fn skip_if(&mut self, parts: &[&[u8]]) -> Result<bool> {
        let mut matched = 0;
        for &expected in parts.iter().copied().flatten() {
            match self.peek(matched + 1) {
                Ok(ahead) if ahead[matched] == expected => matched += 1,
                Ok(_) | Err(Fault::Truncated) => return Ok(false),
                Err(fault) => return Err(fault),
            }
        }
        self.unread.start += matched;
        Ok(true)
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&[u8]> {
        let range = self.consume(len)?;
        Ok(&self.buffer[range])
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("N bytes"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.array::<1>()?[0])
    }

    #[inline]
    pub fn time(&mut self) -> Result<UnixMillis> {
        self.array().map(UnixMillis::from_le_bytes)
    }

    /// A length, a count or any other unsigned number.
    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_after(first)
    }

    #[inline]
    pub fn string(&mut self) -> Result<&[u8]> {
        match self.byte()? {
            prefix::INTEGER_8_BITS => self.integer_string(1),
            prefix::INTEGER_16_BITS => self.integer_string(2),
            prefix::INTEGER_32_BITS => self.integer_string(4),
            prefix::COMPRESSED => self.compressed_string(),
            first => {
                let len = string_len(self.length_after(first)?)?;
                self.take(len)
            }
        }
    }

    /// Reads a string that must outlast the next read.
    #[inline]
    pub fn string_into(&mut self, target: &mut Vec<u8>) -> Result<()> {
        target.clear();
        target.extend_from_slice(self.string()?);
        Ok(())
    }

    #[inline]
    fn length_after(&mut self, first: u8) -> Result<u64> {
        Ok(match first {
            ..prefix::LENGTH_14_BITS => first.into(),
            prefix::LENGTH_14_BITS..prefix::LENGTH_32_BITS => {
                u16::from_be_bytes([first - prefix::LENGTH_14_BITS, self.byte()?]).into()
            }
            prefix::LENGTH_32_BITS => u32::from_be_bytes(self.array()?).into(),
            prefix::LENGTH_64_BITS => u64::from_be_bytes(self.array()?),
            _ => return Err(Fault::Damaged("an unknown form of length")),
        })
    }

    fn integer_string(&mut self, width: usize) -> Result<&[u8]> {
        let integer = signed_little_endian(self.take(width)?);
        self.number = NumberText::int(integer);
        Ok(&self.number)
    }

    fn compressed_string(&mut self) -> Result<&[u8]> {
        let compressed_len = string_len(self.length()?)?;
        let claimed_len = string_len(self.length()?)?;
        let compressed = self.consume(compressed_len)?;
        lzf::expand(&self.buffer[compressed], claimed_len, &mut self.expanded)
    }

    #[inline]
    fn peek(&mut self, len: usize) -> Result<&[u8]> {
        if self.unread.len() < len {
            self.refill(len)?;
        }
        Ok(&self.buffer[self.unread.start..][..len])
    }

    #[inline]
    fn consume(&mut self, len: usize) -> Result<Range<usize>> {
        self.peek(len)?;
        self.unread.start += len;
        Ok(self.unread.start - len..self.unread.start)
    }

    /// Reads until `wanted` bytes are unread. The buffer grows only once it is full of real data.
    #[cold]
    fn refill(&mut self, wanted: usize) -> Result<()> {
        let consumed = &self.buffer[..self.unread.start];
        self.earlier_checksum.update(consumed);
        self.earlier_bytes += consumed.len() as u64;
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();

        while self.unread.end < wanted {
            if self.unread.end == self.buffer.len() {
                let grown = self.buffer.len() + (wanted - self.unread.end).min(CHUNK_BYTES);
                self.buffer.resize(grown, 0);
            }
            let end = self.buffer.len().min(self.unread.end + CHUNK_BYTES);
            match self.source.read(&mut self.buffer[self.unread.end..end]) {
                Ok(0) => return Err(Fault::Truncated),
                Ok(count) => self.unread.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

#[inline]
fn string_len(len: u64) -> Result<usize> {
    ensure(len <= MAX_STRING_BYTES, "a string that is too long")?;
    Ok(len as usize)
}
