//! The server as a process: its log, its pid file, its parent and its supervisor.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use minium_engine::settings::{LogLevel, Settings};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};

/// Set for a server in the background, whose standard input is a socket to its parent.
const BACKGROUND_VARIABLE: &str = "MINIUM_IN_BACKGROUND";
const STARTED: &str = "started";

/// A panic may leave a transaction half done, and no other thread may see that.
pub fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}

pub fn start_log(settings: &Settings) -> anyhow::Result<()> {
    let writer = match settings.locate(&settings.logfile) {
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
    settings.loglevel.put_in_force();
    // Complaining that a message cannot be written, as on a full disk, would itself panic.
    tracing_subscriber::fmt()
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false)
        .with_max_level(LevelFilter::DEBUG)
        .with_writer(writer.with_filter(|message| LogLevel::admits(*message.level())))
        .init();
    Ok(())
}

fn append_to(path: &Path) -> io::Result<fs::File> {
    OpenOptions::new().create(true).append(true).open(path)
}

pub fn is_in_background() -> bool {
    std::env::var_os(BACKGROUND_VARIABLE).is_some()
}

/// Starts this program again, away from the terminal, and waits until it listens.
pub fn start_in_background() -> anyhow::Result<()> {
    let (mut ours, theirs) = UnixStream::pair()?;
    Command::new(std::env::current_exe()?)
        .args(std::env::args_os().skip(1))
        .env(BACKGROUND_VARIABLE, "1")
        .process_group(0)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start in the background")?;

    let mut outcome = String::new();
    ours.read_to_string(&mut outcome)?;
    match outcome.as_str() {
        STARTED => Ok(()),
        "" => bail!("the server in the background stopped at once"),
        failure => bail!("{failure}"),
    }
}

/// Lets the parent of a server in the background exit, with `failure` if there is one.
pub fn tell_parent(failure: Option<&anyhow::Error>) {
    let tell = || {
        let mut parent = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        parent.write_all(
            failure
                .map_or(STARTED.into(), |error| format!("{error:#}"))
                .as_bytes(),
        )?;
        parent.shutdown(Shutdown::Write)
    };
    if is_in_background()
        && let Err(error) = tell()
    {
        tracing::warn!("Cannot tell the parent process: {error}");
    }
}

/// Removes the file when it is dropped.
pub struct PidFile(PathBuf);

impl PidFile {
    /// As in Redis, the server runs on if the file cannot be written.
    pub fn create(settings: &Settings) -> Option<Self> {
        let path = settings.locate(&settings.pidfile)?;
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
        && let Err(error) = sd_notify::notify(&[state])
    {
        tracing::warn!("Cannot notify systemd: {error}");
    }
}
