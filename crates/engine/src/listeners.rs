//! The sockets that the settings ask for, and their TLS.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use minium_net::{ClientAuth, Listener, TlsProtocols, TlsServer, TlsSettings};

use crate::StartError;
use crate::executor::Call;
use crate::settings::{SettingValue, Settings, choices};

#[derive(Default)]
pub(crate) struct Listeners {
    pub(crate) sockets: Vec<Listener>,
    /// Where they listen, for people to read.
    pub(crate) addresses: Vec<String>,
    pub(crate) tls: Option<TlsServer>,
}

impl Listeners {
    pub(crate) fn open(settings: &Settings) -> Result<Self, StartError> {
        let mut listeners = Self::default();
        listeners.open_port(settings, settings.port.get() as u16, None)?;

        if let port @ 1.. = settings.tls_port.get() as u16 {
            let tls = TlsServer::new(&settings.tls(), settings.tls_auth_clients)
                .map_err(StartError::Tls)?;
            listeners.open_port(settings, port, Some(&tls))?;
            listeners.tls = Some(tls);
        }
        if let Some(path) = settings.locate(&settings.unixsocket) {
            let address = path.display().to_string();
            match Listener::unix(&path, settings.unixsocketperm.0) {
                Ok(socket) => listeners.sockets.push(socket),
                Err(error) => return Err(StartError::Listen(address, error)),
            }
            listeners.addresses.push(address);
        }
        if listeners.sockets.is_empty() {
            return Err(StartError::NowhereToListen);
        }
        Ok(listeners)
    }

    fn open_port(
        &mut self,
        settings: &Settings,
        port: u16,
        tls: Option<&TlsServer>,
    ) -> Result<(), StartError> {
        let keepalive = Duration::from_secs(settings.tcp_keepalive.get() as u64);
        for bind in settings.bind.0.iter().filter(|_| port != 0) {
            let address = SocketAddr::new(bind.ip, port);
            let socket = Listener::tcp(address, settings.tcp_backlog.get() as u32);
            let socket = match socket.and_then(|socket| socket.with_keepalive(keepalive)) {
                Ok(socket) => socket,
                Err(error) if bind.optional && error.kind() != ErrorKind::AddrInUse => continue,
                Err(error) => return Err(StartError::Listen(address.to_string(), error)),
            };
            let (socket, note) = match tls {
                Some(tls) => (socket.with_tls(tls.clone()), " (TLS)"),
                None => (socket, ""),
            };
            self.sockets.push(socket);
            self.addresses.push(format!("{address}{note}"));
        }
        Ok(())
    }
}

/// Reads the files again, even if their names are the same: that is how a certificate is renewed.
pub(crate) fn reload_tls(call: &mut Call, settings: &Settings) -> Result<(), String> {
    let Some(tls) = &call.server().tls else {
        return Ok(());
    };
    tls.reload(&settings.tls(), settings.tls_auth_clients)
        .map_err(|error| format!("Unable to update TLS configuration: {error}"))
}

impl Settings {
    /// The server's own certificate, and the authorities that it trusts.
    pub(crate) fn tls(&self) -> TlsSettings {
        TlsSettings {
            cert_file: self.locate(&self.tls_cert_file),
            key_file: self.locate(&self.tls_key_file),
            ca_cert_file: self.locate(&self.tls_ca_cert_file),
            ca_cert_dir: self.locate(&self.tls_ca_cert_dir),
            protocols: self.tls_protocols,
        }
    }
}

choices!(ClientAuth { "yes" => Required, "no" => No, "optional" => Optional });

impl SettingValue for TlsProtocols {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase();
        let mut versions: Vec<_> = text.split_whitespace().collect();
        versions.sort_unstable();
        match versions[..] {
            [] | ["tlsv1.2", "tlsv1.3"] => Ok(Self::Both),
            ["tlsv1.2"] => Ok(Self::Tls12),
            ["tlsv1.3"] => Ok(Self::Tls13),
            _ => Err("argument must be TLSv1.2, TLSv1.3 or both".into()),
        }
    }

    fn render(&self) -> String {
        match self {
            Self::Both => "TLSv1.2 TLSv1.3",
            Self::Tls12 => "TLSv1.2",
            Self::Tls13 => "TLSv1.3",
        }
        .into()
    }
}

/// A file's permissions, written in octal.
#[derive(Clone, Copy, Debug)]
pub struct FileMode(u32);

impl SettingValue for FileMode {
    fn parse(text: &str) -> Result<Self, String> {
        match u32::from_str_radix(text, 8) {
            Ok(mode @ ..=0o777) => Ok(Self(mode)),
            _ => Err("argument must be an octal number between 0 and 777".into()),
        }
    }

    fn render(&self) -> String {
        format!("{:o}", self.0)
    }
}
