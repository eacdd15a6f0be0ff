//! The `minium` program.

#![forbid(unsafe_code)]

mod flags;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use minium_engine::Server;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

#[global_allocator]
static ALLOCATOR: minium_allocator::Allocator = minium_allocator::Allocator;

fn main() -> ExitCode {
    abort_on_panic();
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("minium: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> anyhow::Result<()> {
    let settings = flags::parse()?;
    tracing_subscriber::fmt().with_target(false).init();

    let mut signals = Signals::new([SIGINT, SIGTERM]).context("cannot handle signals")?;
    let server = Server::start(settings)?;
    let signalled = Arc::clone(&server);
    std::thread::spawn(move || signals.forever().for_each(|_| signalled.stop()));

    server.join();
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
