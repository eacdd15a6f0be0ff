//! Writes lengths, strings and numbers to a sink, keeping its checksum.

use std::io::{self, Write};

use crc_fast::Digest;
use minium_collections::UnixMillis;
use minium_text::parse_int;

use crate::format::{self, opcode, prefix};

/// How much is gathered before it goes to the sink.
const CHUNK_BYTES: usize = 64 * 1024;

/// Where encoded data goes. Encoding cannot fail: a sink that can keeps its error for later.
pub(crate) trait Output {
    fn raw(&mut self, bytes: &[u8]);

    #[inline]
    fn byte(&mut self, byte: u8) {
        self.raw(&[byte]);
    }

    #[inline]
    fn time(&mut self, time: UnixMillis) {
        self.raw(&time.to_le_bytes());
    }

    #[inline]
    fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    #[inline]
    fn length(&mut self, length: u64) {
        if length < 1 << 6 {
            self.byte(length as u8);
        } else if length < 1 << 14 {
            self.raw(&[prefix::LENGTH_14_BITS | (length >> 8) as u8, length as u8]);
        } else if let Ok(length) = u32::try_from(length) {
            self.byte(prefix::LENGTH_32_BITS);
            self.raw(&length.to_be_bytes());
        } else {
            self.byte(prefix::LENGTH_64_BITS);
            self.raw(&length.to_be_bytes());
        }
    }

    #[inline]
    fn string(&mut self, string: &[u8]) {
        let Some(integer) = parse_int(string).and_then(|wide| i32::try_from(wide).ok()) else {
            self.count(string.len());
            return self.raw(string);
        };
        let [first, second, third, fourth] = integer.to_le_bytes();
        if i8::try_from(integer).is_ok() {
            self.raw(&[prefix::INTEGER_8_BITS, first]);
        } else if i16::try_from(integer).is_ok() {
            self.raw(&[prefix::INTEGER_16_BITS, first, second]);
        } else {
            self.raw(&[prefix::INTEGER_32_BITS, first, second, third, fourth]);
        }
    }

    fn aux(&mut self, name: &[u8], value: &[u8]) {
        self.byte(opcode::AUX);
        self.string(name);
        self.string(value);
    }

    fn function(&mut self, source: &[u8]) {
        self.byte(opcode::FUNCTION);
        self.string(source);
    }
}

impl Output for Vec<u8> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Passes data on in chunks. After the sink's first error it passes nothing on.
pub(crate) struct Chunked<W> {
    sink: W,
    chunk: Vec<u8>,
    checksum: Digest,
    failed: bool,
    unreported: Option<io::Error>,
}

impl<W: Write> Chunked<W> {
    pub fn new(sink: W) -> Self {
        Self {
            sink,
            chunk: Vec::with_capacity(CHUNK_BYTES),
            checksum: format::checksum(),
            failed: false,
            unreported: None,
        }
    }

    /// Fails if the sink ever has.
    #[inline]
    pub fn status(&mut self) -> io::Result<()> {
        if !self.failed {
            return Ok(());
        }
        let first = self.unreported.take();
        Err(first.unwrap_or_else(|| io::Error::other("an earlier write failed")))
    }

    /// Appends the checksum and flushes.
    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(&[]);
        self.status()?;
        self.sink
            .write_all(&self.checksum.finalize().to_le_bytes())?;
        self.sink.flush()?;
        Ok(self.sink)
    }

    /// Sends the chunk, and then `more` without copying it.
    #[cold]
    fn pass_on(&mut self, more: &[u8]) {
        for bytes in [&self.chunk, more] {
            if !self.failed {
                self.checksum.update(bytes);
                self.unreported = self.sink.write_all(bytes).err();
                self.failed = self.unreported.is_some();
            }
        }
        self.chunk.clear();
    }
}

impl<W: Write> Output for Chunked<W> {
    #[inline]
    fn raw(&mut self, bytes: &[u8]) {
        if bytes.len() > CHUNK_BYTES - self.chunk.len() {
            if bytes.len() > CHUNK_BYTES {
                return self.pass_on(bytes);
            }
            self.pass_on(&[]);
        }
        self.chunk.extend_from_slice(bytes);
    }
}
