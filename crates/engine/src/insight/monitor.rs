//! `MONITOR`: every command, shown to the clients that ask.

use std::sync::Arc;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_resp::Argv;
use parking_lot::Mutex;

use super::redact::redacted;
use crate::Server;
use crate::client::{Client, Handle};
use crate::executor::Call;
use crate::table::Command;

#[derive(Default)]
pub(crate) struct Monitors(Mutex<Vec<Arc<Handle>>>);

impl Monitors {
    pub(crate) fn any(&self) -> bool {
        !self.0.lock().is_empty()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Handle>> {
        self.0.lock().clone()
    }
}

impl Client {
    pub(crate) fn stop_monitoring(&mut self, server: &Server) {
        if std::mem::take(&mut self.monitoring) {
            server
                .insight
                .monitors
                .0
                .lock()
                .retain(|handle| handle.id != self.handle.id);
            server.settings.announce_change();
        }
    }
}

impl Call<'_, '_> {
    /// Shows a command to the monitors once its transaction commits.
    #[cold]
    pub(crate) fn show_to_monitors(&mut self, command: &Command, argv: Argv) {
        if command.has(Flags::ADMIN) {
            return;
        }
        let (time, peer) = (
            self.server().keyspace.clock().precise(),
            &self.client.handle.peer,
        );
        let source = match peer.remote.strip_suffix(":0").filter(|_| peer.unix) {
            _ if self.executor.script.is_some() => "lua",
            Some(path) => &format!("unix:{path}"),
            None => &peer.remote,
        };
        let mut line = format!(
            "+{}.{:06} [{} {source}]",
            time.as_secs(),
            time.subsec_micros(),
            self.client.db
        );
        for word in redacted(command, argv) {
            line.push(' ');
            line.push_str(&minium_text::quoted(word));
        }
        line.push_str("\r\n");

        let monitors = self.server().insight.monitors.0.lock();
        let deliveries = monitors
            .iter()
            .map(|handle| (Arc::clone(handle), line.clone().into_bytes()));
        self.executor.deliveries.extend(deliveries);
    }
}

/// Shows every command that the server runs from now on.
#[command(server, arity = 1, admin, noscript, loading, stale, token)]
fn monitor(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    if call.nested {
        return Err(Error::Fixed(
            "ERR MONITOR isn't allowed for DENY BLOCKING client",
        ));
    }
    if !std::mem::replace(&mut call.client.monitoring, true) {
        call.server()
            .insight
            .monitors
            .0
            .lock()
            .push(Arc::clone(&call.client.handle));
        call.executor.change_mode();
        reply.ok();
    }
    Ok(())
}
