//! The files and protocol versions that both ends are set up from.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, SupportedProtocolVersion};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsProtocols {
    #[default]
    Both,
    Tls12,
    Tls13,
}

impl TlsProtocols {
    pub(super) fn versions(self) -> Vec<&'static SupportedProtocolVersion> {
        match self {
            Self::Both => vec![&TLS13, &TLS12],
            Self::Tls12 => vec![&TLS12],
            Self::Tls13 => vec![&TLS13],
        }
    }
}

/// All files are PEM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TlsSettings {
    /// This end's own certificate, followed by any intermediate ones.
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    /// The authorities that vouch for the other end.
    pub ca_cert_file: Option<PathBuf>,
    /// A folder of more such files.
    pub ca_cert_dir: Option<PathBuf>,
    pub protocols: TlsProtocols,
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

impl TlsSettings {
    pub(super) fn identity(&self) -> io::Result<Option<Identity>> {
        match (&self.cert_file, &self.key_file) {
            (None, None) => Ok(None),
            (Some(chain), Some(key)) => Ok(Some((
                read_certificates(chain)?,
                PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| unreadable("an unencrypted private key", key, error))?,
            ))),
            _ => Err(invalid(
                "a TLS certificate and its key must be given together",
            )),
        }
    }

    /// `None` if no authority is named.
    pub(super) fn authorities(&self) -> io::Result<Option<RootCertStore>> {
        let mut store = RootCertStore::empty();
        if let Some(path) = &self.ca_cert_file {
            for certificate in read_certificates(path)? {
                store
                    .add(certificate)
                    .map_err(|error| unreadable("certificates", path, error))?;
            }
        }
        if let Some(path) = &self.ca_cert_dir {
            let found = rustls_native_certs::load_certs_from_paths(None, Some(path));
            if let (0, _) = store.add_parsable_certificates(found.certs) {
                return Err(unreadable("certificates", path, "none found"));
            }
        }
        Ok(Some(store).filter(|store| !store.is_empty()))
    }
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn invalid(problem: impl Display) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, problem.to_string())
}

pub(super) fn unusable_identity(error: rustls::Error) -> io::Error {
    invalid(format_args!(
        "cannot use the TLS certificate with its key: {error}"
    ))
}

fn read_certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if certificates.is_empty() => {
            Err(unreadable("certificates", path, "none found"))
        }
        result => result.map_err(|error| unreadable("certificates", path, error)),
    }
}

fn unreadable(what: &str, path: &Path, problem: impl Display) -> io::Error {
    invalid(format_args!(
        "cannot read {what} from {}: {problem}",
        path.display()
    ))
}
