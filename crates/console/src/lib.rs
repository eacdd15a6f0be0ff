//! The web console: its pages, a WebSocket that carries RESP, `/metrics` and `/health`.
//!
//! The console has no rights of its own. Whatever it does for a browser, it does on an ordinary
//! client connection that bears the browser's address, so ACLs and protected mode apply unchanged.

#![forbid(unsafe_code)]

mod assets;
mod chart;
mod guard;
mod http;
mod metrics;
mod probe;
mod site;
mod tunnel;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

pub use site::Site;

/// The most connections that one listener serves at a time. Each has a thread.
const MAX_CONNECTIONS: usize = 256;

/// The rest after a failed accept, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves the site on threads of its own, for as long as the process lives.
pub fn serve(listener: TcpListener, site: Site) -> io::Result<()> {
    let site = Arc::new(site);
    spawn(move || {
        loop {
            if let Err(error) = accept(&listener, &site) {
                tracing::debug!("The console cannot take a connection: {error}");
                thread::sleep(ACCEPT_PAUSE);
            }
        }
    })
}

fn accept(listener: &TcpListener, site: &Arc<Site>) -> io::Result<()> {
    let (socket, _) = listener.accept()?;
    // The listener holds one reference, and each connection another.
    if Arc::strong_count(site) > MAX_CONNECTIONS {
        return Ok(());
    }
    let site = Arc::clone(site);
    spawn(move || {
        if let Err(error) = site.converse(socket) {
            tracing::debug!("A console connection ended: {error}");
        }
    })
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name("console".into());
    builder.spawn(work).map(drop)
}
