//! The typed parser through which handlers read their arguments.

use std::ops::{Deref, RangeInclusive};

use minium_keyspace::{Db, Error, Key, Keyspace, Result};
use minium_resp::Argv;
use minium_text::{parse_float, parse_int};

use crate::Spec;

/// The arguments not read yet. A clone reads ahead without consuming them.
#[derive(Clone)]
pub struct Args<'a> {
    spec: &'static Spec,
    argv: Argv<'a>,
    /// The hashes of those arguments that were already hashed as keys, and zero for the rest.
    hashes: &'a [u64],
    position: usize,
}

/// Something that one or more arguments spell. A missing argument is a syntax error.
pub trait FromArgs<'a>: Sized {
    fn from_args(args: &mut Args<'a>) -> Result<Self>;
}

impl<'a> Args<'a> {
    /// Starts at `position`, the first word after the command's name.
    #[inline]
    pub fn new(spec: &'static Spec, argv: Argv<'a>, hashes: &'a [u64], position: usize) -> Self {
        Self {
            spec,
            argv,
            hashes,
            position,
        }
    }

    /// The whole command.
    #[inline]
    pub fn argv(&self) -> Argv<'a> {
        self.argv
    }

    #[inline]
    pub fn spec(&self) -> &'static Spec {
        self.spec
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.argv.len() - self.position
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn parse<T: FromArgs<'a>>(&mut self) -> Result<T> {
        T::from_args(self)
    }

    /// `None` if no arguments are left.
    #[inline]
    pub fn optional<T: FromArgs<'a>>(&mut self) -> Result<Option<T>> {
        (!self.is_empty()).then(|| self.parse()).transpose()
    }

    /// An integer within `range`, or `error` for anything else.
    pub fn int_in(&mut self, range: RangeInclusive<i64>, error: Error) -> Result<i64> {
        parse_int(self.parse()?)
            .filter(|value| range.contains(value))
            .ok_or(error)
    }

    /// The number of a database.
    pub fn database(&mut self, keyspace: &Keyspace) -> Result<Db> {
        let db = Db::try_from(self.parse::<i32>()?)
            .ok()
            .filter(|&db| db < keyspace.databases());
        db.ok_or(Error::Fixed("ERR DB index is out of range"))
    }

    /// The next word in upper case, to match against options.
    #[inline]
    pub fn option(&mut self) -> Option<Word<'a>> {
        self.next_bytes().map(Word::new)
    }

    /// Consumes the next word if it is `keyword`, in any letter case.
    #[inline]
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let next = self.argv.get(self.position);
        let found = next.is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        self.position += usize::from(found);
        found
    }

    /// Consumes all that is left.
    #[inline]
    pub fn rest(
        &mut self,
    ) -> impl ExactSizeIterator<Item = &'a [u8]> + DoubleEndedIterator + Clone + use<'a> {
        let start = std::mem::replace(&mut self.position, self.argv.len());
        self.argv.skip(start).iter()
    }

    /// Consumes all that is left as pairs. An odd count is an arity error.
    #[inline]
    pub fn pairs<A: FromArgs<'a>>(
        &mut self,
    ) -> Result<impl ExactSizeIterator<Item = (A, &'a [u8])> + Clone + use<'a, A>> {
        if !self.len().is_multiple_of(2) {
            return Err(self.wrong_arity());
        }
        self.repeated(self.len() / 2, 2)
    }

    /// Consumes `count` keys.
    #[inline]
    pub fn keys(
        &mut self,
        count: usize,
    ) -> Result<impl ExactSizeIterator<Item = Key<'a>> + Clone + use<'a>> {
        self.repeated(count, 1)
    }

    /// Consumes all that is left as keys.
    #[inline]
    pub fn rest_keys(&mut self) -> impl ExactSizeIterator<Item = Key<'a>> + Clone + use<'a> {
        self.keys(self.len()).expect("any bytes are a key")
    }

    /// Consumes `count` items of `width` words each. All are checked before any is returned, so
    /// a handler cannot fail half-way through its changes.
    #[inline]
    pub fn repeated<T: FromArgs<'a>>(
        &mut self,
        count: usize,
        width: usize,
    ) -> Result<impl ExactSizeIterator<Item = T> + Clone + use<'a, T>> {
        if count.saturating_mul(width) > self.len() {
            return Err(Error::SYNTAX);
        }
        let mut items = self.clone();
        for _ in 0..count {
            self.parse::<T>()?;
        }
        Ok((0..count).map(move |_| items.parse().expect("checked above")))
    }

    /// A syntax error unless everything has been read.
    #[inline]
    pub fn finish(&self) -> Result {
        if self.is_empty() {
            Ok(())
        } else {
            Err(Error::SYNTAX)
        }
    }

    pub fn wrong_arity(&self) -> Error {
        self.spec.wrong_arity()
    }

    /// The error for a subcommand whose arity is right, but whose words do not fit.
    pub fn bad_subcommand_syntax(&self) -> Error {
        let word = |index| self.argv.get(index).unwrap_or_default();
        let lead = b"ERR unknown subcommand or wrong number of arguments for '";
        Error::concat(&[
            lead,
            word(1),
            b"'. Try ",
            &word(0).to_ascii_uppercase(),
            b" HELP.",
        ])
    }

    #[inline]
    fn next_bytes(&mut self) -> Option<&'a [u8]> {
        let bytes = self.argv.get(self.position)?;
        self.position += 1;
        Some(bytes)
    }
}

impl Spec {
    pub fn wrong_arity(&self) -> Error {
        Error::message(format_args!(
            "wrong number of arguments for '{}' command",
            self.name
        ))
    }
}

/// An argument in upper case. One too long to be an option reads as empty.
pub struct Word<'a> {
    pub original: &'a [u8],
    upper: [u8; 24],
}

impl<'a> Word<'a> {
    #[inline]
    fn new(original: &'a [u8]) -> Self {
        let mut upper = [0; 24];
        for (upper, byte) in upper.iter_mut().zip(original) {
            *upper = byte.to_ascii_uppercase();
        }
        Self { original, upper }
    }
}

impl Deref for Word<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.upper.get(..self.original.len()).unwrap_or_default()
    }
}

impl<'a> FromArgs<'a> for Word<'a> {
    #[inline]
    fn from_args(args: &mut Args<'a>) -> Result<Self> {
        args.parse().map(Self::new)
    }
}

impl<'a> FromArgs<'a> for &'a [u8] {
    #[inline]
    fn from_args(args: &mut Args<'a>) -> Result<Self> {
        match args.next_bytes() {
            Some(bytes) => Ok(bytes),
            None => Err(Error::SYNTAX),
        }
    }
}

impl<'a> FromArgs<'a> for Key<'a> {
    #[inline]
    fn from_args(args: &mut Args<'a>) -> Result<Self> {
        let hash = args.hashes.get(args.position).copied().unwrap_or(0);
        let bytes = args.parse()?;
        Ok(if hash == 0 {
            Key::new(bytes)
        } else {
            Key::with_hash(bytes, hash)
        })
    }
}

impl FromArgs<'_> for i64 {
    #[inline]
    fn from_args(args: &mut Args) -> Result<Self> {
        parse_int(args.parse()?).ok_or(Error::NOT_INTEGER)
    }
}

impl FromArgs<'_> for i32 {
    fn from_args(args: &mut Args) -> Result<Self> {
        Self::try_from(args.parse::<i64>()?).map_err(|_| {
            Error::Fixed("ERR value is out of range, value must between -2147483648 and 2147483647")
        })
    }
}

/// A count, which may be zero.
impl FromArgs<'_> for usize {
    #[inline]
    fn from_args(args: &mut Args) -> Result<Self> {
        Ok(args.int_in(0..=i64::MAX, Error::NOT_POSITIVE)? as usize)
    }
}

impl FromArgs<'_> for f64 {
    #[inline]
    fn from_args(args: &mut Args) -> Result<Self> {
        parse_float(args.parse()?).ok_or(Error::NOT_FLOAT)
    }
}

macro_rules! tuples_from_args {
    ($(($($item:ident),+))+) => {$(
        impl<'a, $($item: FromArgs<'a>),+> FromArgs<'a> for ($($item,)+) {
            #[inline]
            fn from_args(args: &mut Args<'a>) -> Result<Self> {
                Ok(($(args.parse::<$item>()?,)+))
            }
        }
    )+};
}

tuples_from_args!((A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E));
