//! Counting and finding bits within a range.

use std::ops::Range;

use super::bits;
use crate::prelude::*;
use crate::{FromArgs, index_range};

/// `[start [end [BYTE | BIT]]]`
struct Bounds {
    start: i64,
    end: Option<i64>,
    unit_bits: usize,
}

impl FromArgs<'_> for Bounds {
    fn from_args(args: &mut Args) -> Result<Self> {
        if args.len() > 3 {
            return Err(Error::SYNTAX);
        }
        let (start, end) = (args.optional()?.unwrap_or(0), args.optional()?);
        let unit_bits = match args.option().as_deref() {
            None | Some(b"BYTE") => 8,
            Some(b"BIT") => 1,
            Some(_) => return Err(Error::SYNTAX),
        };
        Ok(Self {
            start,
            end,
            unit_bits,
        })
    }
}

impl Bounds {
    /// The bits meant in `text`, by one of the ways of resolving an index range.
    fn bits(&self, text: &[u8], resolve: fn(i64, i64, usize) -> Range<usize>) -> Range<u64> {
        let len = text.len() * 8 / self.unit_bits;
        let Range { start, end } = resolve(self.start, self.end.unwrap_or(-1), len);
        (start * self.unit_bits) as u64..(end * self.unit_bits) as u64
    }
}

/// Counts the bits that are set.
#[command(bitmap, arity = -2, readonly, keys = read(1), syntax = "key [start [end [BYTE | BIT]]]")]
fn bitcount(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, bounds) = args.parse::<(Key, Bounds)>()?;
    let count = txn.text(key)?.map_or(0, |text| {
        bits::count(&text, bounds.bits(&text, index_range::resolve_in_string))
    });
    reply.int(count as i64);
    Ok(())
}

/// Finds the first bit that is set, or clear.
#[command(bitmap, arity = -3, readonly, keys = read(1),
    syntax = "key bit [start [end [BYTE | BIT]]]")]
fn bitpos(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, bit) = match args.parse::<(Key, i64)>()? {
        (key, bit @ 0..=1) => (key, bit == 1),
        _ => return Err(Error::Fixed("ERR The bit argument must be 1 or 0.")),
    };
    // Redis looks at the unit before it looks at the end.
    if args.len() == 3 && args.clone().parse::<i64>().is_ok() {
        let unit = args.clone().rest().next_back().unwrap_or_default();
        if !unit.eq_ignore_ascii_case(b"BIT") && !unit.eq_ignore_ascii_case(b"BYTE") {
            return Err(Error::SYNTAX);
        }
    }
    let bounds: Bounds = args.parse()?;

    let position = match txn.text(key)? {
        None => (!bit).then_some(0),
        Some(text) => {
            let range = bounds.bits(&text, |start, end, len| {
                index_range::resolve(start, end.max(-(len as i64)), len)
            });
            // Without an end, the string goes on in zeros.
            let runs_on = !bit && bounds.end.is_none() && !range.is_empty();
            bits::find(&text, range.clone(), bit).or(runs_on.then_some(range.end))
        }
    };
    reply.int(position.map_or(-1, |position| position as i64));
    Ok(())
}
