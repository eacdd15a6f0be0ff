//! The ways in which arguments spell ids.

use minium_collections::stream::StreamId;
use minium_text::parse_int;

use crate::FromArgs;
use crate::prelude::*;

const INVALID: Error = Error::Fixed("ERR Invalid stream ID specified as stream command argument");
const MAX_ID_BYTES: usize = 127;

/// `ms` or `ms-seq`.
impl FromArgs<'_> for StreamId {
    #[inline]
    fn from_args(args: &mut Args) -> Result<Self> {
        parse(args.parse()?)
    }
}

#[inline]
pub(super) fn parse(text: &[u8]) -> Result<StreamId> {
    parse_with_default(text, 0)
}

/// Also accepts `-` and `+`, the least and the greatest id.
pub(super) fn parse_bound(text: &[u8], default_seq: u64) -> Result<StreamId> {
    match text {
        b"-" => Ok(StreamId::MIN),
        b"+" => Ok(StreamId::MAX),
        _ => parse_with_default(text, default_seq),
    }
}

/// The first id of an interval, which a `(` before it excludes.
pub(super) fn parse_start(text: &[u8]) -> Result<StreamId> {
    match text {
        [b'(', id @ ..] => parse(id)?
            .next()
            .ok_or(Error::Fixed("ERR invalid start ID for the interval")),
        _ => parse_bound(text, 0),
    }
}

/// The last id of an interval, which a `(` before it excludes.
pub(super) fn parse_end(text: &[u8]) -> Result<StreamId> {
    match text {
        [b'(', id @ ..] => parse_with_default(id, u64::MAX)?
            .previous()
            .ok_or(Error::Fixed("ERR invalid end ID for the interval")),
        _ => parse_bound(text, u64::MAX),
    }
}

/// The id that `XADD` is asked to give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NewId {
    Automatic,
    /// The next id within this millisecond.
    Within(u64),
    Exact(StreamId),
}

impl NewId {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        match text {
            b"*" => Ok(Self::Automatic),
            [ms @ .., b'-', b'*'] if !ms.contains(&b'-') => Ok(Self::Within(parse(ms)?.ms)),
            _ => parse(text).map(Self::Exact),
        }
    }

    #[inline]
    pub(super) fn resolve(self, last_id: StreamId, now_ms: u64) -> Result<StreamId> {
        let next = last_id.next().ok_or(Error::Fixed(
            "ERR The stream has exhausted the last possible ID, unable to add more items",
        ))?;
        match self {
            Self::Automatic => Ok(next.max(StreamId::new(now_ms, 0))),
            Self::Within(ms) if ms >= next.ms => Ok(next.max(StreamId::new(ms, 0))),
            Self::Exact(id) if id >= next => Ok(id),
            _ => Err(Error::Fixed(
                "ERR The ID specified in XADD is equal or smaller than the target stream top item",
            )),
        }
    }
}

/// Reads the rest of `IDS numids id [id ...]`, leaving the ids to be parsed later.
pub(super) fn take_counted<'a>(
    args: &mut Args<'a>,
    not_a_count: &'static str,
    too_few: &'static str,
) -> Result<Counted<'a>> {
    let count = args.int_in(1..=i64::MAX, Error::Fixed(not_a_count))? as usize;
    let ids = args.clone();
    _ = args
        .repeated::<&[u8]>(count, 1)
        .map_err(|_| Error::Fixed(too_few))?;
    Ok(Counted { ids, count })
}

/// A list of ids that has not been checked.
pub(super) struct Counted<'a> {
    ids: Args<'a>,
    pub(super) count: usize,
}

impl<'a> Counted<'a> {
    pub(super) fn parse(mut self) -> Result<impl ExactSizeIterator<Item = StreamId> + use<'a>> {
        self.ids.repeated(self.count, 1)
    }
}

#[inline]
fn parse_with_default(text: &[u8], default_seq: u64) -> Result<StreamId> {
    let (ms, seq) = match text.iter().position(|&byte| byte == b'-') {
        Some(dash) => (number(&text[..dash]), number(&text[dash + 1..])),
        None => (number(text), Some(default_seq)),
    };
    match (ms, seq) {
        (Some(ms), Some(seq)) if text.len() <= MAX_ID_BYTES => Ok(StreamId::new(ms, seq)),
        _ => Err(INVALID),
    }
}

/// As lenient as C's `strtoull`, which allows leading spaces, a sign and leading zeros.
#[inline]
fn number(text: &[u8]) -> Option<u64> {
    if let Some(plain) = parse_int(text) {
        return plain.try_into().ok();
    }
    let text = str::from_utf8(text.trim_ascii_start()).ok()?;
    match text.strip_prefix('-') {
        Some(digits) if !digits.starts_with('+') => digits.parse().ok().map(u64::wrapping_neg),
        _ => text.parse().ok(),
    }
}
