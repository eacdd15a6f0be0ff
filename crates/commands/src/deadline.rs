//! The ways in which commands spell a point in time.

use minium_collections::UnixMillis;
use minium_text::parse_float;

use crate::FromArgs;
use crate::extended_float::ExtendedFloat;
use crate::prelude::*;

/// How a number stands for a deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeForm {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl TimeForm {
    /// The form that the option `EX`, `PX`, `EXAT` or `PXAT` introduces.
    #[inline]
    pub(crate) fn of_option(option: &[u8]) -> Option<Self> {
        match option {
            b"EX" => Some(Self::Seconds),
            b"PX" => Some(Self::Millis),
            b"EXAT" => Some(Self::UnixSeconds),
            b"PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// `None` on overflow.
    #[inline]
    pub(crate) fn deadline(self, amount: i64, now: UnixMillis) -> Option<UnixMillis> {
        match self {
            Self::Seconds => amount.checked_mul(1000)?.checked_add(now),
            Self::Millis => amount.checked_add(now),
            Self::UnixSeconds => amount.checked_mul(1000),
            Self::UnixMillis => Some(amount),
        }
    }

    /// A deadline in this form. Seconds are rounded after adding `rounding_millis`.
    pub(crate) fn express(
        self,
        deadline: UnixMillis,
        now: UnixMillis,
        rounding_millis: i64,
    ) -> i64 {
        let seconds = |millis: i64| millis.saturating_add(rounding_millis) / 1000;
        match self {
            Self::Seconds => seconds((deadline - now).max(0)),
            Self::Millis => (deadline - now).max(0),
            Self::UnixSeconds => seconds(deadline),
            Self::UnixMillis => deadline,
        }
    }
}

pub(crate) fn invalid_expire_time(args: &Args) -> Error {
    Error::message(format_args!(
        "invalid expire time in '{}' command",
        args.spec().name
    ))
}

/// When a new deadline may replace the current one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DeadlineCondition {
    pub(crate) if_none: bool,
    pub(crate) if_some: bool,
    pub(crate) if_later: bool,
    pub(crate) if_earlier: bool,
}

impl DeadlineCondition {
    /// Adds `NX`, `XX`, `GT` or `LT`. False for any other word.
    pub(crate) fn add(&mut self, option: &[u8]) -> bool {
        match option {
            b"NX" => self.if_none = true,
            b"XX" => self.if_some = true,
            b"GT" => self.if_later = true,
            b"LT" => self.if_earlier = true,
            _ => return false,
        }
        true
    }

    /// No deadline counts as the latest of all.
    pub(crate) fn allows(self, current: Option<UnixMillis>, new: UnixMillis) -> bool {
        match current {
            None => !self.if_some && !self.if_later,
            Some(current) => {
                !self.if_none
                    && (!self.if_later || new > current)
                    && (!self.if_earlier || new < current)
            }
        }
    }
}

/// How long a blocking command waits. As an argument it is in seconds, with a fraction.
#[derive(Clone, Copy, Debug)]
pub struct Timeout {
    millis: i64,
}

impl Timeout {
    const OUT_OF_RANGE: Error = Error::Fixed("ERR timeout is out of range");

    /// Reads a timeout in whole milliseconds.
    pub fn parse_millis(args: &mut Args) -> Result<Self> {
        let error = Error::Fixed("ERR timeout is not an integer or out of range");
        Self::new(args.int_in(i64::MIN..=i64::MAX, error)?)
    }

    /// `None` is for ever, which a timeout of zero means.
    pub fn deadline(self, now: UnixMillis) -> Result<Option<UnixMillis>> {
        (self.millis > 0)
            .then(|| now.checked_add(self.millis).ok_or(Self::OUT_OF_RANGE))
            .transpose()
    }

    fn new(millis: i64) -> Result<Self> {
        if millis < 0 {
            return Err(Error::Fixed("ERR timeout is negative"));
        }
        Ok(Self { millis })
    }
}

impl FromArgs<'_> for Timeout {
    fn from_args(args: &mut Args) -> Result<Self> {
        let error = Error::Fixed("ERR timeout is not a float or out of range");
        let text = args.parse()?;
        // Redis reads 80 bits here, so a number beyond 64 is still a number.
        let seconds =
            parse_float(text).or_else(|| ExtendedFloat::parse(text).map(ExtendedFloat::to_f64));
        let millis = (seconds.ok_or(error)? * 1000.0).ceil();
        if millis >= i64::MAX as f64 {
            return Err(Self::OUT_OF_RANGE);
        }
        Self::new(millis as i64)
    }
}
