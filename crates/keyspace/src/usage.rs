//! What an entry's 15 usage bits say: when it was last used, or how often it is.
//!
//! ```text
//! recent:     0 | seconds (14)
//! long ago:   1 | units of 512 seconds (14)
//! frequency:  decay period (7) | logarithmic count (8)
//! ```
//!
//! Every time field wraps, so each entry must be [aged](Usage::aged) once per [`AGEING_MILLIS`].

use minium_collections::{USAGE_BITS, UnixMillis};

/// The time in which all entries must be aged once.
pub const AGEING_MILLIS: i64 = 3_600_000;

const LONG_AGO: u16 = 1 << (USAGE_BITS - 1);
const STAMP_MASK: u16 = LONG_AGO - 1;
const LONG_AGO_UNIT_SECONDS: u64 = 512;
/// A recent stamp wraps after four and a half hours, which leaves ageing ample time.
const MAX_RECENT_SECONDS: u64 = 2 * 3600;
/// The other kind wraps after 97 days.
const MAX_IDLE_SECONDS: u64 = 90 * 86_400;

const PERIOD_MASK: u16 = (1 << (USAGE_BITS - u8::BITS)) - 1;
/// New keys start above zero, so that they have time to prove themselves.
const NEW_COUNT: u8 = 5;

/// What is recorded of each key's use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    LastUse,
    LastChange,
    Frequency(Frequency),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frequency {
    /// The higher, the more uses it takes to raise a count.
    pub log_factor: u32,
    /// Counts fall by one in this many minutes. 0 is never.
    pub decay_minutes: u32,
}

impl Usage {
    /// The bits of a new key.
    #[inline]
    pub(crate) fn fresh(self, now: UnixMillis) -> u16 {
        match self {
            Self::Frequency(frequency) => frequency.bits(NEW_COUNT, now),
            _ => recent(now),
        }
    }

    /// The bits after one more use.
    #[inline]
    pub(crate) fn used(self, bits: u16, now: UnixMillis, rng: &mut fastrand::Rng) -> u16 {
        match self {
            Self::Frequency(frequency) => frequency.used(bits, now, rng),
            _ => recent(now),
        }
    }

    /// The same record, in a form that will not wrap soon.
    pub(crate) fn aged(self, bits: u16, now: UnixMillis) -> u16 {
        match self {
            Self::Frequency(frequency) => frequency.bits(frequency.count(bits, now), now),
            _ => idle_bits(idle_seconds(bits, now), now),
        }
    }

    /// The higher, the less the key would be missed.
    #[inline]
    pub(crate) fn coldness(self, bits: u16, now: UnixMillis) -> u64 {
        match self {
            Self::Frequency(frequency) => u64::from(u8::MAX - frequency.count(bits, now)),
            _ => idle_seconds(bits, now),
        }
    }
}

impl Frequency {
    pub(crate) fn bits(self, count: u8, now: UnixMillis) -> u16 {
        self.period(now) << u8::BITS | u16::from(count)
    }

    pub(crate) fn count(self, bits: u16, now: UnixMillis) -> u8 {
        if self.decay_minutes == 0 {
            return bits as u8;
        }
        let periods = self.period(now).wrapping_sub(bits >> u8::BITS) & PERIOD_MASK;
        (bits as u8).saturating_sub(periods as u8)
    }

    fn used(self, bits: u16, now: UnixMillis, rng: &mut fastrand::Rng) -> u16 {
        let count = self.count(bits, now);
        let odds = u64::from(count.saturating_sub(NEW_COUNT)) * u64::from(self.log_factor);
        self.bits(count.saturating_add((rng.u64(..=odds) == 0).into()), now)
    }

    fn period(self, now: UnixMillis) -> u16 {
        let period = (now as u64).checked_div(u64::from(self.decay_minutes) * 60_000);
        period.unwrap_or(0) as u16 & PERIOD_MASK
    }
}

#[inline]
fn recent(now: UnixMillis) -> u16 {
    (now as u64 / 1000) as u16 & STAMP_MASK
}

pub(crate) fn idle_seconds(bits: u16, now: UnixMillis) -> u64 {
    if bits & LONG_AGO == 0 {
        return u64::from(recent(now).wrapping_sub(bits) & STAMP_MASK);
    }
    let seconds = now as u64 / 1000;
    let units = ((seconds / LONG_AGO_UNIT_SECONDS) as u16).wrapping_sub(bits) & STAMP_MASK;
    u64::from(units) * LONG_AGO_UNIT_SECONDS + seconds % LONG_AGO_UNIT_SECONDS
}

pub(crate) fn idle_bits(idle_seconds: u64, now: UnixMillis) -> u16 {
    let last_use = (now as u64 / 1000).wrapping_sub(idle_seconds.min(MAX_IDLE_SECONDS));
    if idle_seconds <= MAX_RECENT_SECONDS {
        last_use as u16 & STAMP_MASK
    } else {
        LONG_AGO | (last_use / LONG_AGO_UNIT_SECONDS) as u16 & STAMP_MASK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: UnixMillis = 1_800_000_123_456;

    #[test]
    fn idle_time_grows_for_ninety_days_and_never_wraps() {
        let mut bits = Usage::LastUse.fresh(START);
        for hours in 1..200 * 24 {
            let now = START + hours * AGEING_MILLIS;
            bits = Usage::LastUse.aged(bits, now);
            let truth = (hours as u64 * 3600).min(MAX_IDLE_SECONDS);
            assert!((truth..truth + LONG_AGO_UNIT_SECONDS).contains(&idle_seconds(bits, now)));
        }
    }

    #[test]
    fn a_count_decays_to_zero_and_stays_there() {
        let frequency = Frequency {
            log_factor: 10,
            decay_minutes: 1,
        };
        let mut bits = frequency.bits(200, START);
        for hours in 1..100 {
            let now = START + hours * AGEING_MILLIS;
            let expected = (200 - hours * 60).max(0) as u8;
            assert_eq!(frequency.count(bits, now), expected);
            bits = Usage::Frequency(frequency).aged(bits, now);
        }
    }
}
