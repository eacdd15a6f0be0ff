//! Starts the web console that the settings ask for.

use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, ensure};
use minium_console::Site;
use minium_engine::Server;
use minium_engine::settings::Settings;
use minium_net::Listener;

const BACKLOG: u32 = 128;

/// The console's sockets. They are bound before the server starts, so a mistake stops it early.
pub struct Console {
    listeners: Vec<TcpListener>,
    uses_tls: bool,
    host_names: Vec<String>,
}

impl Console {
    pub fn bind(settings: &Settings) -> anyhow::Result<Self> {
        let port = settings.console.get() as u16;
        let mut listeners = Vec::new();
        for bind in settings.console_bind.0.iter().filter(|_| port != 0) {
            let address = SocketAddr::new(bind.ip, port);
            match Listener::blocking_tcp(address, BACKLOG) {
                Err(error) if bind.optional && error.kind() != ErrorKind::AddrInUse => {}
                bound => listeners.push(
                    bound.with_context(|| format!("the console cannot listen on {address}"))?,
                ),
            }
        }
        ensure!(
            port == 0 || !listeners.is_empty(),
            "the console has nowhere to listen: set console-bind"
        );
        ensure!(
            !settings.console_tls || settings.tls_port.get() != 0,
            "console-tls shares the TLS of tls-port, which is off"
        );
        let host_names = settings.console_hosts.split_whitespace();
        Ok(Self {
            listeners,
            uses_tls: settings.console_tls,
            host_names: host_names.map(String::from).collect(),
        })
    }

    pub fn serve(self, server: &Server) -> anyhow::Result<()> {
        let Some(first) = self.listeners.first() else {
            tracing::info!("Add --console 8080 to see the keys, queues and load in a browser");
            return Ok(());
        };
        let scheme = if self.uses_tls { "https" } else { "http" };
        tracing::info!("The console is at {scheme}://{}", first.local_addr()?);

        let site = Site {
            entrance: server.entrance().context("the server has no workers")?,
            tls: server.tls().filter(|_| self.uses_tls),
            host_names: self.host_names,
        };
        for listener in self.listeners {
            minium_console::serve(listener, site.clone()).context("cannot start the console")?;
        }
        Ok(())
    }
}
