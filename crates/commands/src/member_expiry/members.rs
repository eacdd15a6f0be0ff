//! The clause `FIELDS count field ...` or `MEMBERS count member ...`.

use minium_resp::Argv;
use minium_text::parse_int;

use super::Family;
use crate::prelude::*;

/// The words that the clause lists.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    /// From the first of them to the command's end.
    rest: Argv<'a>,
    len: usize,
}

impl<'a> Members<'a> {
    /// Reads the clause, which must be all that is left.
    pub(crate) fn parse_rest<T: Family>(txn: &Txn, args: &mut Args<'a>) -> Result<Self> {
        let (keyword, noun) = (T::KEYWORD, T::NOUN);
        if txn.is_replaying() {
            // Valkey takes any word for the keyword, and passes it on.
            args.parse::<&[u8]>()?;
        } else if !args.keyword(keyword) {
            return Err(Error::message(format_args!(
                "Mandatory argument {keyword} is missing or not at the right position"
            )));
        }
        match parse_int(args.parse()?) {
            Some(count @ 1..) if count as usize == args.len() => Self::take(args, args.len()),
            Some(1..) => Err(Error::message(format_args!(
                "The `num{noun}s` parameter must match the number of arguments"
            ))),
            _ => Err(Error::message(format_args!(
                "Number of {noun}s must be a positive integer"
            ))),
        }
    }

    /// Reads all that is left: the clause, with `width` words to a member, and options before or
    /// after it. `option` reads one of those, or returns false if it knows no such word. `count`
    /// reads the number of members, about which each command has its own errors.
    pub(crate) fn parse_among_options<T: Family>(
        args: &mut Args<'a>,
        width: usize,
        count: fn(&mut Args) -> Result<usize>,
        mut option: impl FnMut(&[u8], &mut Args<'a>) -> Result<bool>,
    ) -> Result<Self> {
        let keyword = T::KEYWORD;
        let mut members = None;
        while let Some(word) = args.option() {
            if *word != *keyword.as_bytes() {
                if !option(&word, args)? {
                    return Err(Error::concat(&[b"ERR unknown argument: ", word.original]));
                }
            } else if members.is_some() {
                return Err(Error::message(format_args!(
                    "{keyword} keyword specified multiple times"
                )));
            } else {
                let len = count(args)? * width;
                members = Some(Self::take(args, len)?);
            }
        }
        members.ok_or_else(|| Error::message(format_args!("missing {keyword} argument")))
    }

    /// Reads the number of members, or fails with `message`.
    pub(crate) fn parse_count(args: &mut Args, message: &str) -> Result<usize> {
        match args.optional()?.and_then(parse_int).map(i32::try_from) {
            Some(Ok(count @ 1..)) => Ok(count as usize),
            _ => Err(Error::message(message)),
        }
    }

    pub(crate) fn len(self) -> usize {
        self.len
    }

    pub(crate) fn words(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.rest.iter().take(self.len)
    }

    pub(crate) fn pairs(self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {
        self.words().step_by(2).zip(self.words().skip(1).step_by(2))
    }

    fn take(args: &mut Args<'a>, len: usize) -> Result<Self> {
        let rest = args.argv().skip(args.argv().len() - args.len());
        match args.repeated::<&[u8]>(len, 1) {
            Ok(_) => Ok(Self { rest, len }),
            Err(_) => Err(Error::Fixed("ERR wrong number of arguments")),
        }
    }
}
