//! The server as a process: its log, its pid file, its limits and its supervisor.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use minium_engine::settings::{LogLevel, Settings};
use rustix::process::{Resource, getrlimit, setrlimit};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

/// A panic may leave a transaction half done, and no other thread may see that.
pub fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

pub fn start_log(settings: &Settings) -> anyhow::Result<()> {
    let writer = match in_data_folder(settings, &settings.logfile) {
        None => BoxMakeWriter::new(io::stdout),
        Some(path) => {
            append_to(&path)
                .with_context(|| format!("cannot write the log file {}", path.display()))?;
            // Opened for each line, so that it can be rotated.
            BoxMakeWriter::new(move || -> Box<dyn Write> {
                append_to(&path)
                    .map_or_else(|_| Box::new(io::stderr()) as _, |file| Box::new(file) as _)
            })
        }
    };
    let level = match settings.loglevel {
        LogLevel::Debug | LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    };
    // Complaining that a message cannot be written, as on a full disk, would itself panic.
    tracing_subscriber::fmt()
        .with_target(false)
        .log_internal_errors(false)
        .with_max_level(level)
        .with_writer(writer)
        .init();
    Ok(())
}

fn append_to(path: &Path) -> io::Result<fs::File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// As in Redis, a relative path starts at `dir`. `None` for an empty one.
fn in_data_folder(settings: &Settings, path: &Path) -> Option<PathBuf> {
    (!path.as_os_str().is_empty()).then(|| settings.dir.join(path))
}

/// Starts this program again, away from the terminal.
pub fn start_in_background() -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(std::env::args_os().skip(1))
        .args(["--daemonize", "no"])
        .process_group(0);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
        .spawn()
        .map(drop)
        .context("cannot start in the background")
}

/// The usual soft limit of 1,024 files is far below `maxclients`.
pub fn raise_file_limit(settings: &Settings) {
    const OWN_FILES: u64 = 128;
    let wanted = settings.maxclients.get() as u64 + OWN_FILES;
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum.or(limit.current.max(Some(wanted)));
    if setrlimit(Resource::Nofile, limit).is_err() || limit.current < Some(wanted) {
        tracing::warn!("The limit on open files is too low for maxclients; raise it to {wanted}");
    }
}

/// Removes the file when it is dropped.
pub struct PidFile(PathBuf);

impl PidFile {
    /// As in Redis, the server runs on if the file cannot be written.
    pub fn create(settings: &Settings) -> Option<Self> {
        let path = in_data_folder(settings, &settings.pidfile)?;
        let written = fs::write(&path, format!("{}\n", std::process::id()));
        written
            .inspect_err(|error| {
                tracing::warn!("Cannot write the pid file {}: {error}", path.display())
            })
            .ok()?;
        Some(Self(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.0) {
            tracing::warn!("Cannot remove the pid file {}: {error}", self.0.display());
        }
    }
}

/// Tells systemd, if it started the server.
pub fn notify_supervisor(settings: &Settings, state: sd_notify::NotifyState) {
    if settings.supervised.uses_systemd()
        && let Err(error) = sd_notify::notify(false, &[state])
    {
        tracing::warn!("Cannot notify systemd: {error}");
    }
}
