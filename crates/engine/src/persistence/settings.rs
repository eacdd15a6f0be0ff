//! The kinds of value that the persistence settings have.

use std::ops::Deref;

use minium_log::Fsync;

use crate::executor::Call;
use crate::settings::{SettingValue, Settings, choices, only_word};

choices!(Fsync { "everysec" => EverySecond, "always" => Always, "no" => Never });

pub(crate) fn apply_fsync(call: &mut Call, settings: &Settings) -> Result<(), String> {
    if let Some(log) = call.server().persistence.log() {
        log.set_fsync(settings.appendfsync);
    }
    Ok(())
}

/// Pairs of seconds and changes.
#[derive(Clone, Debug)]
pub struct SaveRules(Vec<[u64; 2]>);

impl SaveRules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn are_met(&self, seconds: u64, changes: u64) -> bool {
        let is_met = |&[min_seconds, min_changes]: &[u64; 2]| {
            seconds >= min_seconds && changes >= min_changes
        };
        self.0.iter().any(is_met)
    }
}

impl SettingValue for SaveRules {
    fn parse(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<u64>> = text.split_whitespace().map(|n| n.parse().ok()).collect();
        match numbers.as_deref().map(<[u64]>::as_chunks) {
            Some((rules, [])) if rules.iter().all(|&[seconds, _]| seconds > 0) => {
                Ok(Self(rules.to_vec()))
            }
            _ => Err("Invalid save parameters".into()),
        }
    }

    fn render(&self) -> String {
        let numbers = self.0.as_flattened().iter().map(u64::to_string);
        numbers.collect::<Vec<_>>().join(" ")
    }
}

/// A name in the data folder.
#[derive(Clone, Debug)]
pub struct FileName(String);

impl Deref for FileName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl SettingValue for FileName {
    fn text_of(words: &[String]) -> Result<String, String> {
        only_word(words)
    }

    fn parse(text: &str) -> Result<Self, String> {
        if matches!(text, "" | "." | "..") || text.contains(['/', '\0']) {
            return Err("it must be the name of a file, not a path".into());
        }
        if super::store::is_own_file(text) {
            return Err("Minium uses that name for a file of its own".into());
        }
        Ok(Self(text.into()))
    }

    fn render(&self) -> String {
        self.0.clone()
    }
}
