//! The sparse form: runs of registers that hold the same rank.
//!
//! ```text
//! 00xxxxxx            1 to 64 zeros
//! 01xxxxxx xxxxxxxx   1 to 16,384 zeros
//! 1rrrrrxx            1 to 4 registers of rank 1 to 32
//! ```
//!
//! The same registers can be cut into runs in many ways. [`raise`] cuts and joins them exactly as
//! Redis does, so that the same commands give the same bytes.

use std::ops::Range;

use super::registers::{REGISTER_COUNT, Registers};
use super::sketch::Corrupt;

const LONG_ZEROS: u8 = 0x40;
const RANKED: u8 = 0x80;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_RANKED_LEN: usize = 4;
const MAX_RANK: u8 = 32;
/// How many steps are spent on joining runs after a change.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
pub struct Run {
    pub rank: u8,
    pub len: usize,
    /// The size of its code.
    pub bytes: usize,
}

impl Run {
    #[inline]
    fn decode(codes: &[u8]) -> Option<Self> {
        let (rank, len, bytes) = match *codes {
            [code @ ..LONG_ZEROS, ..] => (0, code.into(), 1),
            [code @ RANKED..=u8::MAX, ..] => ((code - RANKED) / 4 + 1, (code % 4).into(), 1),
            [high, low, ..] => (0, u16::from_be_bytes([high - LONG_ZEROS, low]), 2),
            _ => return None,
        };
        let len = usize::from(len) + 1;
        Some(Self { rank, len, bytes })
    }
}

/// The code of a run, which is nothing if `len` is zero.
fn encode(rank: u8, len: usize) -> impl Iterator<Item = u8> + Clone {
    let [high, low] = (len.saturating_sub(1) as u16).to_be_bytes();
    let (code, bytes) = match (rank, len) {
        (_, 0) => ([0, 0], 0),
        (0, ..=MAX_SHORT_ZEROS) => ([low, 0], 1),
        (0, _) => ([LONG_ZEROS | high, low], 2),
        _ => ([RANKED | (rank - 1) << 2 | low, 0], 1),
    };
    code.into_iter().take(bytes)
}

/// The form in which all registers are zero.
pub fn empty() -> impl Iterator<Item = u8> {
    encode(0, REGISTER_COUNT)
}

#[inline]
pub fn runs(mut codes: &[u8]) -> impl Iterator<Item = Run> {
    std::iter::from_fn(move || {
        let run = Run::decode(codes)?;
        codes = &codes[run.bytes..];
        Some(run)
    })
}

/// Raises each of `registers` to its counterpart.
pub fn merge_into(codes: &[u8], registers: &mut Registers) -> Result<(), Corrupt> {
    let mut rest = &mut registers[..];
    for run in runs(codes) {
        let covered = rest.split_off_mut(..run.len).ok_or(Corrupt)?;
        if run.rank > 0 {
            for register in covered {
                *register = run.rank.max(*register);
            }
        }
    }
    if rest.is_empty() {
        Ok(())
    } else {
        Err(Corrupt)
    }
}

/// The run that holds a register.
pub struct Place {
    pub run: Run,
    /// How many of the run's registers come before it.
    before: usize,
    code: Range<usize>,
    previous_code_start: usize,
}

#[inline]
pub fn find(codes: &[u8], index: usize) -> Result<Place, Corrupt> {
    let (mut before, mut start, mut previous_code_start) = (index, 0, 0);
    loop {
        while let Some(&word) = codes[start..].first_chunk()
            && let Some(len) = total_len(word).filter(|&len| len <= before)
        {
            before -= len;
            start += word.len();
            previous_code_start = start - 1;
        }

        let run = Run::decode(&codes[start..]).ok_or(Corrupt)?;
        if before < run.len {
            return Ok(Place {
                run,
                before,
                code: start..start + run.bytes,
                previous_code_start,
            });
        }
        before -= run.len;
        previous_code_start = start;
        start += run.bytes;
    }
}

/// How many registers eight bytes cover, if each is a code of its own.
#[inline]
fn total_len(codes: [u8; 8]) -> Option<usize> {
    const EACH_BYTE: u64 = u64::MAX / 0xFF;
    const EACH_PAIR: u64 = u64::MAX / 0xFFFF;

    let codes = u64::from_ne_bytes(codes);
    let of_zeros = !codes >> 7 & EACH_BYTE;
    if codes >> 6 & of_zeros != 0 {
        return None;
    }
    // Six bits of each run of zeros and two of each other, added first in pairs of bytes.
    let lens = codes & ((of_zeros * 0x3F) | (EACH_BYTE * 0x03));
    let pairs = (lens + (lens >> 8)) & (EACH_PAIR * 0xFF);
    Some((pairs.wrapping_mul(EACH_PAIR) >> 48) as usize + 8)
}

/// Raises a register of the form that starts at `value[offset]` to at least `rank`.
///
/// False, with nothing changed, if the rank has no code or `value` would outgrow `max_bytes`.
pub fn raise(
    value: &mut Vec<u8>,
    offset: usize,
    (index, rank): (usize, u8),
    max_bytes: usize,
) -> Result<bool, Corrupt> {
    let place = find(&value[offset..], index)?;
    let Place { run, before, .. } = place;
    if rank <= run.rank {
        return Ok(true);
    }
    if rank > MAX_RANK {
        return Ok(false);
    }

    let codes = encode(run.rank, before)
        .chain(encode(rank, 1))
        .chain(encode(run.rank, run.len - before - 1));
    let growth = codes.clone().count().saturating_sub(run.bytes);
    if growth > 0 && value.len() + growth > max_bytes {
        return Ok(false);
    }
    value.splice(offset + place.code.start..offset + place.code.end, codes);
    join_runs(value, offset + place.previous_code_start);
    Ok(true)
}

fn join_runs(value: &mut Vec<u8>, mut at: usize) {
    for _ in 0..JOIN_STEPS {
        let Some(run) = Run::decode(&value[at..]) else {
            return;
        };
        let joinable = |next: &Run| {
            run.rank > 0 && next.rank == run.rank && run.len + next.len <= MAX_RANKED_LEN
        };
        match Run::decode(&value[at + run.bytes..]).filter(joinable) {
            Some(next) => drop(value.splice(at..at + 2, encode(run.rank, run.len + next.len))),
            None => at += run.bytes,
        }
    }
}
