//! How much a client may leave unread.

use minium_collections::UnixMillis;

use super::Kind;
use crate::settings::{Integer, Memory, SettingValue};

/// The kinds that have a limit, in the order of [`Kind`].
const LIMITED: [Kind; 3] = [Kind::Normal, Kind::Replica, Kind::PubSub];

/// A limit of 0 is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OutputLimit {
    hard_bytes: usize,
    soft_bytes: usize,
    soft_seconds: usize,
}

impl OutputLimit {
    pub(crate) fn max_bytes(self) -> u64 {
        match self.hard_bytes {
            0 => u64::MAX,
            bytes => bytes as u64,
        }
    }

    /// `over_since` is the caller's record of when the soft limit was passed.
    #[inline]
    pub(crate) fn is_exceeded(
        self,
        unread_bytes: usize,
        now: UnixMillis,
        over_since: &mut Option<UnixMillis>,
    ) -> bool {
        let reaches = |limit| (1..=unread_bytes).contains(&limit);
        *over_since = reaches(self.soft_bytes).then(|| over_since.unwrap_or(now));
        reaches(self.hard_bytes)
            || over_since.is_some_and(|since| (now - since) as usize / 1000 > self.soft_seconds)
    }
}

/// The value of `client-output-buffer-limit`.
#[derive(Clone, Copy, Debug, Default)]
pub struct OutputLimits([OutputLimit; 3]);

impl OutputLimits {
    #[inline]
    pub(crate) fn of(&self, kind: Kind) -> OutputLimit {
        self.0.get(kind as usize).copied().unwrap_or_default()
    }
}

impl SettingValue for OutputLimits {
    fn parse(text: &str) -> Result<Self, String> {
        Self::default().amended(text)
    }

    /// Kinds that the text does not name keep their limits.
    fn amended(&self, text: &str) -> Result<Self, String> {
        let words: Vec<_> = text.split_whitespace().collect();
        let (limits, []) = words.as_chunks::<4>() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut amended = *self;
        for [kind, hard, soft, seconds] in limits {
            let limit = Kind::named(kind).and_then(|kind| amended.0.get_mut(kind as usize));
            let limit =
                limit.ok_or("Invalid client class specified in buffer limit configuration.")?;
            let invalid =
                |_| "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
            let bytes = |text| {
                Memory::<0, { i64::MAX }>::parse(text)
                    .map(Memory::get)
                    .map_err(invalid)
            };
            let soft_seconds = Integer::<0, { i64::MAX }>::parse(seconds)
                .map_err(invalid)?
                .get();
            *limit = OutputLimit {
                hard_bytes: bytes(hard)?,
                soft_bytes: bytes(soft)?,
                soft_seconds,
            };
        }
        Ok(amended)
    }

    fn render(&self) -> String {
        let limits = LIMITED.map(|kind| {
            let OutputLimit {
                hard_bytes,
                soft_bytes,
                soft_seconds,
            } = self.of(kind);
            format!("{} {hard_bytes} {soft_bytes} {soft_seconds}", kind.render())
        });
        limits.join(" ")
    }
}
