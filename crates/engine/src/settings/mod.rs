//! Settings. Each is declared once, and flags, `CONFIG` and the docs all follow from that.

mod declared;
mod file;
mod foreign;
mod process;
mod rewrite;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use self::declared::SETTINGS;
pub use self::declared::Settings;
pub use self::file::Source;
pub(crate) use self::file::read_text;
pub use self::process::{LogLevel, Supervisor};
pub(crate) use self::rewrite::{replace_lines, rewrite};
pub use self::value::*;
use crate::executor::Call;

/// Brings the running server in line with new settings, or says why it cannot.
type Apply = fn(&mut Call, &Settings) -> Result<(), String>;

/// The description of one setting.
pub struct Setting {
    field: &'static str,
    /// The lines of its doc comment.
    summary: &'static [&'static str],
    pub default: &'static str,
    pub aliases: &'static [&'static str],
    pub only_at_startup: bool,
    /// False for one that tunes a peer's internals. It is stored so that tools can set it.
    pub has_effect: bool,
    /// Whether its value must stay out of logs.
    pub is_secret: bool,
    get: fn(&Setting, &Settings) -> String,
    set: fn(&Setting, &mut Settings, &str) -> Result<(), String>,
    /// See [`SettingValue::text_of`].
    text_of: fn(&[String]) -> Result<String, String>,
    apply: Option<Apply>,
}

impl Setting {
    pub fn own() -> &'static [Self] {
        SETTINGS
    }

    /// The peers' settings that are accepted only with the value that matches Minium.
    pub fn unsupported() -> &'static [Self] {
        foreign::UNSUPPORTED
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        SETTINGS
            .iter()
            .chain(foreign::UNSUPPORTED)
            .chain(foreign::TUNING)
    }

    pub fn description(&self) -> String {
        self.summary.concat().trim().into()
    }

    /// Finds a setting by its name or an alias, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|setting| setting.names().any(|own| own.eq_ignore_ascii_case(name)))
    }

    pub fn name(&self) -> String {
        self.field.replace('_', "-")
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        [self.name()]
            .into_iter()
            .chain(self.aliases.iter().map(|&alias| alias.into()))
    }

    pub fn get(&self, settings: &Settings) -> String {
        (self.get)(self, settings)
    }

    /// The error says what is wrong with the value.
    pub fn set(&self, settings: &mut Settings, value: &str) -> Result<(), String> {
        (self.set)(self, settings, value)?;
        if !self.has_effect {
            settings.without_effect.insert(self.field);
        }
        Ok(())
    }

    pub(crate) fn apply(&self, call: &mut Call, settings: &Settings) -> Result<(), String> {
        self.apply.map_or(Ok(()), |apply| apply(call, settings))
    }

    const fn at_startup(self) -> Self {
        Self {
            only_at_startup: true,
            ..self
        }
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn secret(self) -> Self {
        Self {
            is_secret: true,
            ..self
        }
    }

    const fn no_effect(self) -> Self {
        Self {
            has_effect: false,
            ..self
        }
    }

    const fn on_change(self, apply: Apply) -> Self {
        Self {
            apply: Some(apply),
            ..self
        }
    }
}

/// Declares [`Settings`] and [`SETTINGS`]: `name: Type = "default", modifier(..), ..;`
macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $field:ident: $type:ty = $default:literal
        $(, $modifier:ident($($argument:expr)?))*;)+) => {
        /// The value of every setting.
        #[derive(Clone, Debug)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $field: $type,)+
            /// The configuration file, if the server was given one.
            pub file: Option<std::path::PathBuf>,
            /// The values of the settings in [`foreign`].
            pub(crate) foreign: std::collections::BTreeMap<&'static str, String>,
            /// The settings that were set, but do nothing.
            pub(crate) without_effect: std::collections::BTreeSet<&'static str>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($field: SettingValue::parse($default).expect("a valid default"),)+
                    file: None,
                    foreign: Default::default(),
                    without_effect: Default::default(),
                }
            }
        }

        pub(super) static SETTINGS: &[Setting] = &[$(
            Setting {
                field: stringify!($field),
                summary: &[$($doc),+],
                default: $default,
                aliases: &[],
                only_at_startup: false,
                has_effect: true,
                is_secret: false,
                get: |_, settings| settings.$field.render(),
                set: |_, settings, text| settings.$field.amended(text).map(|value| settings.$field = value),
                text_of: <$type as SettingValue>::text_of,
                apply: None,
            }$(.$modifier($($argument)?))*,
        )+];
    };
}

use settings;

impl Settings {
    /// Where a setting's file is. As in Redis, a relative path starts at `dir`. `None` for an
    /// empty one.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        (!path.as_os_str().is_empty()).then(|| self.dir.join(path))
    }

    /// Names in the log the settings that do nothing, unless `earlier` had them set too.
    pub(crate) fn log_those_without_effect(&self, earlier: &Self) {
        let new = self.without_effect.difference(&earlier.without_effect);
        let names: Vec<_> = new.map(|field| field.replace('_', "-")).collect();
        if !names.is_empty() {
            tracing::info!(
                "These settings tune Redis's internals, and have no effect: {}",
                names.join(", ")
            );
        }
    }
}

/// The current settings. Threads keep a copy, and compare generations to see that it is fresh.
pub(crate) struct SharedSettings {
    current: Mutex<Arc<Settings>>,
    generation: AtomicU64,
}

impl SharedSettings {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            current: Mutex::new(Arc::new(settings)),
            generation: AtomicU64::new(0),
        }
    }

    pub(crate) fn current(&self) -> Arc<Settings> {
        Arc::clone(&self.current.lock())
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn replace(&self, settings: Settings) {
        settings.log_those_without_effect(&self.current());
        *self.current.lock() = Arc::new(settings);
        self.announce_change();
    }

    /// Makes every thread derive its modes anew before its next batch.
    pub(crate) fn announce_change(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }
}
