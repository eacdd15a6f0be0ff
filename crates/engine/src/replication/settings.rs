//! The kinds of value that the replication settings have.

use std::fmt::{self, Display};
use std::io;
use std::ops::Deref;
use std::path::Path;

use minium_net::{TlsClient, Verification};

use crate::executor::Call;
use crate::settings::{SettingValue, Settings};

const MAX_HOST_BYTES: usize = 255;

/// A host's name or address, or nothing. It is safe to put in a line of `INFO`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Host(String);

impl Deref for Host {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl SettingValue for Host {
    fn parse(text: &str) -> Result<Self, String> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte);
        if text.len() > MAX_HOST_BYTES || !text.bytes().all(is_plain) {
            return Err("argument must be a host name or an IP address".into());
        }
        Ok(Self(text.into()))
    }

    fn render(&self) -> String {
        self.0.clone()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrimaryAddress {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Display for PrimaryAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", &*self.host, self.port)
    }
}

impl SettingValue for Option<PrimaryAddress> {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [no, one] if no.eq_ignore_ascii_case("no") && one.eq_ignore_ascii_case("one") => {
                Ok(None)
            }
            [host, port] => Ok(Some(PrimaryAddress {
                port: port.parse().map_err(|_| "Invalid master port")?,
                host: Host::parse(host)?,
            })),
            _ => Err("argument must be a host and a port".into()),
        }
    }

    fn render(&self) -> String {
        let words = |address: &PrimaryAddress| format!("{} {}", &*address.host, address.port);
        self.as_ref().map(words).unwrap_or_default()
    }
}

impl Settings {
    /// How the link to a primary is secured, if it is. The files are read anew.
    pub(crate) fn link_tls(&self) -> io::Result<Option<TlsClient>> {
        if !self.tls_replication {
            return Ok(None);
        }
        let mut files = self.tls();
        if self.tls_client_cert_file != Path::new("") {
            files.cert_file = Some(self.tls_client_cert_file.clone());
            files.key_file = Some(self.tls_client_key_file.clone());
        }
        TlsClient::new(&files, Verification::Authority).map(Some)
    }
}

pub(crate) fn check_tls(_: &mut Call, settings: &Settings) -> Result<(), String> {
    let checked = settings.link_tls().map(drop);
    checked.map_err(|error| format!("Unable to update TLS configuration: {error}"))
}
