//! A HyperLogLog as the string that holds it.
//!
//! ```text
//! "HYLL" | form (1) | unused (3) | cached count (8, little-endian; top bit: stale) | registers
//! ```

use super::registers::{REGISTER_COUNT, Registers};
use super::{dense, sparse};

const MAGIC: &[u8] = b"HYLL";
const FORM_AT: usize = 4;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
const CACHE_AT: usize = 8;
const HEADER_BYTES: usize = 16;
/// In the last byte of the header.
const STALE: u8 = 0x80;

/// The runs of a sparse form do not add up to the number of registers.
#[derive(Debug)]
pub struct Corrupt;

/// A string with a sound header.
#[derive(Clone, Copy)]
pub struct Sketch<'a>(&'a [u8]);

impl<'a> Sketch<'a> {
    #[inline]
    pub fn parse(value: &'a [u8]) -> Option<Self> {
        let (header, body) = value.split_at_checked(HEADER_BYTES)?;
        let sound = match header[FORM_AT] {
            DENSE => body.len() == dense::BYTES,
            form => form == SPARSE,
        };
        (sound && header.starts_with(MAGIC)).then_some(Self(value))
    }

    #[inline]
    pub fn is_dense(self) -> bool {
        self.0[FORM_AT] == DENSE
    }

    #[inline]
    pub fn body(self) -> &'a [u8] {
        &self.0[HEADER_BYTES..]
    }

    pub fn cached_count(self) -> Option<u64> {
        let cache = self.0[CACHE_AT..].first_chunk()?;
        (self.0[HEADER_BYTES - 1] & STALE == 0).then_some(u64::from_le_bytes(*cache))
    }

    #[inline]
    pub fn register(self, index: usize) -> Result<u8, Corrupt> {
        if self.is_dense() {
            Ok(dense::get(self.body(), index))
        } else {
            Ok(sparse::find(self.body(), index)?.run.rank)
        }
    }

    pub fn registers(self) -> Result<Registers, Corrupt> {
        let mut registers = [0; REGISTER_COUNT];
        self.merge_into(&mut registers)?;
        Ok(registers)
    }

    /// Raises each of `registers` to its counterpart.
    pub fn merge_into(self, registers: &mut Registers) -> Result<(), Corrupt> {
        if !self.is_dense() {
            return sparse::merge_into(self.body(), registers);
        }
        dense::merge_into(self.body(), registers);
        Ok(())
    }
}

/// Stores the count in a sketch.
pub fn cache_count(value: &mut [u8], count: u64) {
    value[CACHE_AT..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
}

/// Raises a register of a dense sketch to at least `rank`.
#[inline]
pub fn raise_dense(value: &mut [u8], (index, rank): (usize, u8)) {
    value[HEADER_BYTES - 1] |= STALE;
    dense::raise(&mut value[HEADER_BYTES..], index, rank);
}

/// A copy of a sketch, for changes that may alter its length.
pub struct Draft(Vec<u8>);

impl Draft {
    pub fn empty() -> Self {
        let mut value = MAGIC.to_vec();
        value.resize(HEADER_BYTES, 0);
        value[FORM_AT] = SPARSE;
        value.extend(sparse::empty());
        Self(value)
    }

    pub fn copy_of(sketch: Sketch) -> Self {
        Self(sketch.0.to_vec())
    }

    pub fn sketch(&self) -> Sketch<'_> {
        Sketch(&self.0)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn forget_count(&mut self) {
        self.0[HEADER_BYTES - 1] |= STALE;
    }

    /// Raises registers, turning dense rather than outgrow `max_sparse_bytes`.
    pub fn raise_all(
        &mut self,
        registers: impl Iterator<Item = (usize, u8)>,
        max_sparse_bytes: usize,
    ) -> Result<(), Corrupt> {
        self.forget_count();
        for register in registers {
            if !self.sketch().is_dense() {
                if sparse::raise(&mut self.0, HEADER_BYTES, register, max_sparse_bytes)? {
                    continue;
                }
                self.set_dense(&self.sketch().registers()?);
            }
            raise_dense(&mut self.0, register);
        }
        Ok(())
    }

    pub fn set_dense(&mut self, registers: &Registers) {
        self.0.truncate(HEADER_BYTES);
        self.0[FORM_AT] = DENSE;
        self.0.extend(dense::encode(registers));
    }
}
