//! Trimming, on its own and as part of `XADD`.

use minium_collections::stream::{BlockLimits, References, Threshold, Trim};
use minium_text::NumberText;
use smallvec::SmallVec;

use super::update_stream;
use crate::prelude::*;

/// Unless a limit is given, an approximate trim removes at most this many blocks...
const DEFAULT_LIMIT_BLOCKS: usize = 100;
/// ...and at most this many entries.
const DEFAULT_LIMIT_ENTRIES: usize = 1_000_000;

pub(super) const TRIM_EVENT: Event = Event::stream("xtrim");

/// Removes the oldest entries of a stream.
#[command(stream, arity = -4, write, keys = delete(1),
    syntax = "key MAXLEN|MINID [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]")]
fn xtrim(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let mut options = TrimOptions::default();
    while let Some(option) = args.option() {
        if !options.accept(&option, args)? {
            return Err(Error::SYNTAX);
        }
    }
    if options.threshold.is_none() && options.limit.unwrap_or(0) == 0 {
        return Err(Error::Fixed(
            "ERR syntax error, XTRIM must be called with a trimming strategy",
        ));
    }
    let trim = options.finish(txn)?.ok_or(Error::SYNTAX)?;

    let (removed, len) = update_stream(txn, key, TRIM_EVENT, |stream, changed| {
        let removed = stream.trim(trim);
        *changed = removed > 0;
        Ok((removed, stream.len()))
    })?
    .unwrap_or_default();
    if removed > 0 {
        Trimmed::new(len, trim).log(txn, key);
    }
    reply.count(removed);
    Ok(())
}

#[derive(Default)]
pub(super) struct TrimOptions {
    threshold: Option<Threshold>,
    approximate: bool,
    limit: Option<usize>,
    references: Option<References>,
}

impl TrimOptions {
    /// Reads what follows `option`. False if that is not an option of trimming.
    #[inline]
    pub(super) fn accept(&mut self, option: &[u8], args: &mut Args) -> Result<bool> {
        match option {
            b"MAXLEN" | b"MINID" if !args.is_empty() => {
                if self.threshold.is_some() {
                    return Err(Error::Fixed(
                        "ERR syntax error, MAXLEN and MINID options at the same time are not compatible",
                    ));
                }
                self.approximate = args.len() > 1 && !args.keyword("=") && args.keyword("~");
                self.threshold = Some(match option {
                    b"MINID" => Threshold::MinId(args.parse()?),
                    _ => Threshold::MaxLen(natural(args, "ERR The MAXLEN argument must be >= 0.")?),
                });
            }
            b"LIMIT" if !args.is_empty() => {
                self.limit = Some(natural(args, "ERR The LIMIT argument must be >= 0.")?);
            }
            _ => return Ok(accept_references(&mut self.references, option)),
        }
        Ok(true)
    }

    /// `None` if no trimming was asked for.
    #[inline]
    pub(super) fn finish(self, txn: &Txn) -> Result<Option<Trim>> {
        let limit = match self.limit {
            Some(1..) if self.threshold.is_none() => {
                return Err(Error::Fixed(
                    "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy",
                ));
            }
            // The peers record `~` as the exact trim that it came to, and leave its limit in.
            Some(_) if !self.approximate && txn.is_replaying() => usize::MAX,
            Some(_) if !self.approximate => {
                return Err(Error::Fixed(
                    "ERR syntax error, LIMIT cannot be used without the special ~ option",
                ));
            }
            Some(limit @ 1..) => limit,
            None if self.approximate => match txn.policy.stream_blocks.entries {
                0 => BlockLimits::default().entries * DEFAULT_LIMIT_BLOCKS,
                entries => entries
                    .saturating_mul(DEFAULT_LIMIT_BLOCKS)
                    .min(DEFAULT_LIMIT_ENTRIES),
            },
            _ => usize::MAX,
        };
        Ok(self.threshold.map(|threshold| Trim {
            threshold,
            approximate: self.approximate,
            limit,
            references: self.references.unwrap_or_default(),
        }))
    }
}

/// Takes `KEEPREF`, `DELREF` or `ACKED`, once.
pub(super) fn accept_references(references: &mut Option<References>, option: &[u8]) -> bool {
    *references = Some(match option {
        _ if references.is_some() => return false,
        b"KEEPREF" => References::Keep,
        b"DELREF" => References::Delete,
        b"ACKED" => References::Respect,
        _ => return false,
    });
    true
}

fn natural(args: &mut Args, error: &'static str) -> Result<usize> {
    usize::try_from(args.parse::<i64>()?).map_err(|_| Error::Fixed(error))
}

/// What a trim did, in words that do not depend on where blocks end. Every trim removes the oldest
/// of the entries that it may remove, so the length that it left says it all.
pub(super) struct Trimmed {
    len: NumberText,
    references: References,
}

impl Trimmed {
    pub(super) fn new(len: usize, trim: Trim) -> Self {
        Self {
            len: NumberText::int(len),
            references: trim.references,
        }
    }

    pub(super) fn options(&self) -> SmallVec<&[u8], 3> {
        let mut options = SmallVec::<&[u8], 3>::from([b"MAXLEN", &*self.len]);
        match self.references {
            References::Keep => {}
            References::Delete => options.push(b"DELREF"),
            References::Respect => options.push(b"ACKED"),
        }
        options
    }

    pub(super) fn log(&self, txn: &mut Txn, key: Key) {
        txn.log_with(&[b"XTRIM", &key], self.options());
    }
}
