//! The three ways of naming a range of members: by rank, by score and by bytes.

use std::ops::Range;

use minium_collections::sorted_set::Cut;
use minium_collections::{SortedSet, View};
use minium_text::{parse_float_bound, parse_int};

use crate::index_range;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Rank,
    Score,
    Lex,
}

#[derive(Clone, Copy)]
pub(super) enum Bounds<'a> {
    Ranks(i64, i64),
    Between(Cut<'a>, Cut<'a>),
}

impl<'a> Bounds<'a> {
    #[inline]
    pub(super) fn new(by: By, (min, max): (&'a [u8], &'a [u8])) -> Result<Self> {
        let between = |cuts: Option<_>, error| {
            let (from, to) = cuts.ok_or(Error::Fixed(error))?;
            Ok(Self::Between(from, to))
        };
        match by {
            By::Rank => {
                let (start, stop) = parse_int(min)
                    .zip(parse_int(max))
                    .ok_or(Error::NOT_INTEGER)?;
                Ok(Self::Ranks(start, stop))
            }
            By::Score => between(
                score_cut(min, Side::Low).zip(score_cut(max, Side::High)),
                "ERR min or max is not a float",
            ),
            By::Lex => between(
                member_cut(min, Side::Low).zip(member_cut(max, Side::High)),
                "ERR min or max not valid string range item",
            ),
        }
    }

    #[inline]
    pub(super) fn ranks(self, set: View<SortedSet>) -> Range<usize> {
        match self {
            Self::Ranks(start, stop) => index_range::resolve(start, stop, set.len()),
            Self::Between(from, to) => set.ranks_between(from, to),
        }
    }
}

enum Side {
    Low,
    High,
}

/// Reads `5` or, to leave that score out, `(5`.
fn score_cut(text: &[u8], side: Side) -> Option<Cut<'_>> {
    let exclusive = text.strip_prefix(b"(");
    let score = parse_float_bound(exclusive.unwrap_or(text))?;
    Some(match (side, exclusive) {
        (Side::Low, None) | (Side::High, Some(_)) => Cut::BeforeScore(score),
        (Side::Low, Some(_)) | (Side::High, None) => Cut::AfterScore(score),
    })
}

/// Reads `-`, `+`, `[member` or, to leave that member out, `(member`.
fn member_cut(text: &[u8], side: Side) -> Option<Cut<'_>> {
    Some(match (side, text.split_first()?) {
        (_, (b'-', [])) => Cut::Start,
        (_, (b'+', [])) => Cut::End,
        (Side::Low, (b'[', member)) | (Side::High, (b'(', member)) => Cut::BeforeMember(member),
        (Side::Low, (b'(', member)) | (Side::High, (b'[', member)) => Cut::AfterMember(member),
        _ => return None,
    })
}
