//! The `minium` program.

#![forbid(unsafe_code)]

mod console;
mod flags;
mod process;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use minium_cli::CommandHelp;
use minium_engine::Server;
use minium_engine::settings::Settings;
use minium_engine::table::{Command, TABLE};
use sd_notify::NotifyState;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::console::Console;
use crate::flags::Action;

#[global_allocator]
static ALLOCATOR: minium_allocator::Allocator = minium_allocator::Allocator;

fn main() -> ExitCode {
    process::abort_on_panic();
    run().unwrap_or_else(|error| {
        eprintln!("minium: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> anyhow::Result<ExitCode> {
    match flags::parse()? {
        Action::Serve(settings) => {
            process::start_log(&settings)?;
            if settings.daemonize
                && !settings.supervised.uses_systemd()
                && !process::is_in_background()
            {
                process::start_in_background()?;
            } else {
                serve(&settings).inspect_err(|error| log_failure(&settings, error))?;
            }
        }
        Action::Cli(options) => {
            let succeeded = minium_cli::run(*options, command_help())?;
            return Ok(ExitCode::from(u8::from(!succeeded)));
        }
        Action::Check { dir, repair } => {
            process::start_log(&Settings::default())?;
            minium_engine::check(&dir, repair, &mut |finding| println!("{finding}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(settings: &Settings) -> anyhow::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    // A file size limit then fails a write, as a full disk does, and a closed terminal is harmless.
    for ignored in [SIGXFSZ, SIGHUP] {
        signal_hook::flag::register(ignored, Arc::default()).context("cannot handle signals")?;
    }

    let server = start(settings).inspect_err(|error| process::tell_parent(Some(error)))?;
    let _pid_file = process::PidFile::create(settings);
    process::tell_parent(None);
    let signalled = Arc::clone(&server);
    std::thread::spawn(move || signals.forever().for_each(|_| signalled.shut_down()));
    if server.wait_until_loaded() {
        process::notify_supervisor(settings, NotifyState::Ready);
    }

    server.join()?;
    tracing::info!("Minium has stopped");
    // Freeing every key one by one would only delay the exit.
    std::mem::forget(server);
    Ok(())
}

fn start(settings: &Settings) -> anyhow::Result<Arc<Server>> {
    let console = Console::bind(settings)?;
    let server = Server::start(settings.clone())?;
    console.serve(&server)?;
    Ok(server)
}

fn command_help() -> Vec<CommandHelp> {
    let help = |Command { spec, .. }: &Command| CommandHelp {
        name: spec.title(),
        syntax: spec.syntax,
        summary: spec.summary,
    };
    TABLE.all().map(help).collect()
}

/// A server in the background has no standard error.
fn log_failure(settings: &Settings, error: &anyhow::Error) {
    if !settings.logfile.as_os_str().is_empty() {
        tracing::error!("{error:#}");
    }
}
