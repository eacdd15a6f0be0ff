//! The values of the settings that concern the server as a process.

use std::sync::atomic::{AtomicU8, Ordering};

use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::Level;

use super::{Integer, Settings, choices};
use crate::executor::Call;

/// Descriptors that are kept from clients, for data files and the event loops.
const OWN_FILES: u64 = 128;

/// A process has one log.
static LOG_LEVEL: AtomicU8 = AtomicU8::new(LogLevel::Notice as u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLevel {
    Debug,
    Verbose,
    Notice,
    Warning,
    Nothing,
}

choices!(LogLevel {
    "debug" => Debug,
    "verbose" => Verbose,
    "notice" => Notice,
    "warning" => Warning,
    "nothing" => Nothing,
});

impl LogLevel {
    pub fn put_in_force(self) {
        LOG_LEVEL.store(self as u8, Ordering::Relaxed);
    }

    /// Whether the level in force lets such a message through.
    pub fn admits(level: Level) -> bool {
        let needed = match level {
            Level::ERROR | Level::WARN => Self::Warning,
            Level::INFO => Self::Notice,
            _ => Self::Verbose,
        };
        LOG_LEVEL.load(Ordering::Relaxed) <= needed as u8
    }
}

pub(super) fn apply_log_level(_: &mut Call, settings: &Settings) -> Result<(), String> {
    settings.loglevel.put_in_force();
    Ok(())
}

/// Raises the limit on open files, whose usual 1,024 is far below `maxclients`. Returns how many
/// of the `wanted` clients it has room for.
fn make_room_for_clients(wanted: u64) -> u64 {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit
        .maximum
        .or(limit.current.max(Some(wanted + OWN_FILES)));
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!("Cannot raise the limit on open files: {error}");
    }
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    wanted.min(files - OWN_FILES.min(files / 2))
}

impl Settings {
    pub(crate) fn fit_file_limit(&mut self) {
        let wanted = self.maxclients.get() as u64;
        let room = make_room_for_clients(wanted);
        if room < wanted {
            tracing::warn!(
                "maxclients is lowered to {room}. For {wanted}, raise the limit on open files to {}",
                wanted + OWN_FILES
            );
            self.maxclients = Integer(room as i64);
        }
    }
}

pub(super) fn check_file_limit(_: &mut Call, settings: &Settings) -> Result<(), String> {
    let wanted = settings.maxclients.get() as u64;
    match make_room_for_clients(wanted) {
        room if room < wanted => Err(format!(
            "The operating system is not able to handle the specified number of clients, try with {room}"
        )),
        _ => Ok(()),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supervisor {
    None,
    Systemd,
    Auto,
}

choices!(Supervisor { "no" => None, "systemd" => Systemd, "auto" => Auto });

impl Supervisor {
    /// Whether systemd started the server and should hear from it.
    pub fn uses_systemd(self) -> bool {
        self != Self::None && std::env::var_os("NOTIFY_SOCKET").is_some()
    }
}
