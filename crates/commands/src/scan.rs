//! The arguments and reply that `SCAN`, `HSCAN`, `SSCAN` and `ZSCAN` share.

use minium_text::{NumberText, glob};

use crate::FromArgs;
use crate::prelude::*;

pub(crate) const DEFAULT_COUNT: usize = 10;

pub(crate) struct Cursor(pub(crate) u64);

impl FromArgs<'_> for Cursor {
    fn from_args(args: &mut Args) -> Result<Self> {
        let cursor = str::from_utf8(args.parse()?)
            .ok()
            .and_then(|text| text.parse().ok());
        cursor.map(Self).ok_or(Error::Fixed("ERR invalid cursor"))
    }
}

pub(crate) struct ScanOptions<'a> {
    pattern: Option<&'a [u8]>,
    pub(crate) count: usize,
}

impl<'a> ScanOptions<'a> {
    /// Reads `MATCH` and `COUNT`, and passes any other option to `other`.
    pub(crate) fn parse(
        args: &mut Args<'a>,
        mut other: impl FnMut(&[u8], &mut Args<'a>) -> Result,
    ) -> Result<Self> {
        let mut options = Self {
            pattern: None,
            count: DEFAULT_COUNT,
        };
        while let Some(option) = args.option() {
            match &*option {
                b"MATCH" => options.pattern = Some(args.parse()?),
                b"COUNT" => match args.parse::<i64>()? {
                    count @ 1.. => options.count = count as usize,
                    _ => return Err(Error::SYNTAX),
                },
                option => other(option, args)?,
            }
        }
        Ok(options)
    }

    pub(crate) fn matches(&self, name: &[u8]) -> bool {
        self.pattern
            .is_none_or(|pattern| glob::matches(pattern, name))
    }
}

/// Writes the next cursor, and what was found.
pub(crate) fn reply_with_page(
    reply: &mut Reply,
    cursor: u64,
    found: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
) {
    reply.array(2);
    reply.bulk(&*NumberText::int(cursor));
    reply.bulks(found);
}
