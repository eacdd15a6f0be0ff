//! What the list and sorted-set pops share: choosing among several keys, and waiting for them.

use minium_collections::{Collection, UnixMillis};

use crate::prelude::*;
use crate::{FromArgs, Timeout};

/// Whether a command waits when it finds nothing.
#[derive(Clone, Copy)]
pub(crate) enum Patience {
    None,
    /// Without a deadline, for ever.
    Until(Option<UnixMillis>),
}

impl Patience {
    /// Reads a timeout in seconds.
    pub(crate) fn parse(txn: &Txn, args: &mut Args) -> Result<Self> {
        Ok(Self::Until(args.parse::<Timeout>()?.deadline(txn.now())?))
    }
}

/// The keys to pop from, in order of preference.
pub(crate) struct Sources<'a> {
    keys: Args<'a>,
    count: usize,
    pub(crate) patience: Patience,
}

impl<'a> Sources<'a> {
    /// Reads `key [key ...] timeout`.
    pub(crate) fn parse_blocking(txn: &Txn, args: &mut Args<'a>) -> Result<Self> {
        let mut sources = Self::take(args, args.len() - 1)?;
        sources.patience = Patience::parse(txn, args)?;
        Ok(sources)
    }

    /// The first key with something to pop. If there is none, this either replies with a null or
    /// makes the command wait.
    pub(crate) fn choose<T: Collection>(
        &self,
        txn: &mut Txn,
        reply: &mut Reply,
    ) -> Result<Option<Key<'a>>> {
        let keys = self.keys.clone().keys(self.count)?;
        for key in keys.clone() {
            if txn.holds(key) && !txn.peek_as::<T>(key)?.unwrap_or_default().is_empty() {
                return Ok(Some(key));
            }
        }
        if let Patience::Until(deadline) = self.patience {
            return Err(txn.wait(keys, T::TYPE, deadline).into());
        }
        reply.null_array();
        Ok(None)
    }

    fn take(args: &mut Args<'a>, count: usize) -> Result<Self> {
        let keys = args.clone();
        _ = args.repeated::<&[u8]>(count, 1)?;
        Ok(Self {
            keys,
            count,
            patience: Patience::None,
        })
    }
}

/// The arguments of `LMPOP` and `ZMPOP`: `numkeys key [key ...] end [COUNT count]`.
pub(crate) struct MultiPop<'a, End> {
    pub(crate) sources: Sources<'a>,
    pub(crate) end: End,
    pub(crate) count: usize,
}

impl<'a, End: FromArgs<'a>> MultiPop<'a, End> {
    /// Reads the same after a timeout, which is checked last.
    pub(crate) fn parse_blocking(txn: &Txn, args: &mut Args<'a>) -> Result<Self> {
        let mut timeout = args.clone();
        let (_, mut pop) = args.parse::<(&[u8], Self)>()?;
        pop.sources.patience = Patience::parse(txn, &mut timeout)?;
        Ok(pop)
    }
}

impl<'a, End: FromArgs<'a>> FromArgs<'a> for MultiPop<'a, End> {
    fn from_args(args: &mut Args<'a>) -> Result<Self> {
        let keys = args.int_in(
            1..=i64::MAX,
            Error::Fixed("ERR numkeys should be greater than 0"),
        )?;
        let sources = Sources::take(args, keys as usize)?;
        let end = args.parse()?;
        let mut count = 1;
        if args.keyword("COUNT") {
            count = args.int_in(
                1..=i64::MAX,
                Error::Fixed("ERR count should be greater than 0"),
            )?;
        }
        args.finish()?;
        Ok(Self {
            sources,
            end,
            count: count as usize,
        })
    }
}
