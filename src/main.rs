//! The `minium` program.

#![forbid(unsafe_code)]

mod flags;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use minium_engine::Server;
use minium_engine::settings::Settings;
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use crate::flags::Action;

#[global_allocator]
static ALLOCATOR: minium_allocator::Allocator = minium_allocator::Allocator;

fn main() -> ExitCode {
    abort_on_panic();
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("minium: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<()> {
    let action = flags::parse()?;
    // Complaining that a message cannot be written, as on a full disk, would itself panic.
    tracing_subscriber::fmt()
        .with_target(false)
        .log_internal_errors(false)
        .init();
    match action {
        Action::Serve(settings) => serve(*settings),
        Action::Check { dir, repair } => Ok(minium_engine::check(&dir, repair, &mut |finding| {
            println!("{finding}")
        })?),
    }
}

fn serve(settings: Settings) -> anyhow::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    // A file size limit then fails a write, as a full disk does, instead of killing the process.
    signal_hook::flag::register(SIGXFSZ, Arc::default()).context("cannot handle signals")?;
    let server = Server::start(settings)?;
    let signalled = Arc::clone(&server);
    std::thread::spawn(move || signals.forever().for_each(|_| signalled.shut_down()));

    server.join()?;
    tracing::info!("Minium has stopped");
    // Freeing every key one by one would only delay the exit.
    std::mem::forget(server);
    Ok(())
}

/// A panic may leave a transaction half done, and no other thread may see that.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
}
