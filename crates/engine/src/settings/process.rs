//! The values of the settings that concern the server as a process.

use super::choices;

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
