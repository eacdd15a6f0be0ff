//! The accepting end of TLS.

use std::io;
use std::sync::Arc;

use parking_lot::RwLock;
use rustls::server::WebPkiClientVerifier;
use rustls::{ServerConfig, ServerConnection};

use super::settings::{invalid, provider, unusable_identity};
use super::{Session, TlsSettings};

/// Whether clients have to show a certificate. One that is shown must be valid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientAuth {
    No,
    Optional,
    #[default]
    Required,
}

/// A server's certificates and rules. Clones share them.
#[derive(Clone)]
pub struct TlsServer(Arc<RwLock<Arc<ServerConfig>>>);

impl TlsServer {
    pub fn new(settings: &TlsSettings, client_auth: ClientAuth) -> io::Result<Self> {
        Ok(Self(Arc::new(RwLock::new(configure(
            settings,
            client_auth,
        )?))))
    }

    /// Reads the files again, for the connections to come. Nothing changes if that fails.
    pub fn reload(&self, settings: &TlsSettings, client_auth: ClientAuth) -> io::Result<()> {
        *self.0.write() = configure(settings, client_auth)?;
        Ok(())
    }

    /// The state of a new connection, for a caller that moves its bytes.
    pub fn handshake(&self) -> io::Result<ServerConnection> {
        ServerConnection::new(self.0.read().clone()).map_err(invalid)
    }

    pub(crate) fn accept(&self) -> io::Result<Box<Session>> {
        Ok(Session::new(self.handshake()?.into()))
    }
}

fn configure(settings: &TlsSettings, client_auth: ClientAuth) -> io::Result<Arc<ServerConfig>> {
    let (chain, key) = settings
        .identity()?
        .ok_or_else(|| invalid("TLS needs tls-cert-file and tls-key-file"))?;
    let verifier = match (client_auth, settings.authorities()?) {
        (ClientAuth::No, _) => WebPkiClientVerifier::no_client_auth(),
        (_, None) => {
            return Err(invalid(
                "checking clients' certificates needs tls-ca-cert-file; or set tls-auth-clients to no",
            ));
        }
        (_, Some(authorities)) => {
            let mut verifier =
                WebPkiClientVerifier::builder_with_provider(authorities.into(), provider());
            if client_auth == ClientAuth::Optional {
                verifier = verifier.allow_unauthenticated();
            }
            verifier.build().map_err(invalid)?
        }
    };
    let config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&settings.protocols.versions())
        .map_err(invalid)?
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .map_err(unusable_identity)?;
    Ok(Arc::new(config))
}
