//! The connecting end of TLS.

use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::TlsSettings;
use super::settings::{invalid, provider, unusable_identity};

/// What a server's certificate has to prove.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verification {
    /// That a trusted authority issued it for this host. Unless the settings name authorities,
    /// the system's are trusted.
    #[default]
    Host,
    /// That an authority named in the settings issued it, for any host. Redis servers ask this
    /// of each other, so their certificates often name no host.
    Authority,
    /// Nothing: the connection is encrypted, but to anyone.
    Nothing,
}

/// How to open TLS connections. Cloning is cheap.
#[derive(Clone)]
pub struct TlsClient {
    config: Arc<ClientConfig>,
    server_name: Option<String>,
}

impl TlsClient {
    pub fn new(settings: &TlsSettings, verification: Verification) -> io::Result<Self> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&settings.protocols.versions())
            .map_err(invalid)?;
        let any_host = |authorities| {
            let algorithms = provider().signature_verification_algorithms;
            Arc::new(AnyHost {
                authorities,
                algorithms,
            })
        };
        let builder = match (verification, settings.authorities()?) {
            (Verification::Host, named) => {
                builder.with_root_certificates(named.unwrap_or_else(system_authorities))
            }
            (Verification::Authority, None) => {
                return Err(invalid(
                    "checking a server's certificate needs tls-ca-cert-file",
                ));
            }
            (Verification::Authority, named) => builder
                .dangerous()
                .with_custom_certificate_verifier(any_host(named)),
            (Verification::Nothing, _) => builder
                .dangerous()
                .with_custom_certificate_verifier(any_host(None)),
        };
        let config = match settings.identity()? {
            Some((chain, key)) => builder
                .with_client_auth_cert(chain, key)
                .map_err(unusable_identity)?,
            None => builder.with_no_client_auth(),
        };
        Ok(Self {
            config: Arc::new(config),
            server_name: None,
        })
    }

    /// Asks for, and verifies, this name instead of the host that is dialled.
    pub fn with_server_name(mut self, name: &str) -> Self {
        self.server_name = Some(name.to_owned());
        self
    }

    pub(crate) fn connect(&self, host: &str) -> io::Result<ClientConnection> {
        let name = self.server_name.as_deref().unwrap_or(host).to_owned();
        let name = ServerName::try_from(name).map_err(invalid)?;
        ClientConnection::new(self.config.clone(), name).map_err(invalid)
    }
}

fn system_authorities() -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    store
}

/// Checks everything but the host's name, and the issuer too only if there are `authorities`.
#[derive(Debug)]
struct AnyHost {
    authorities: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyHost {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(authorities) = &self.authorities {
            let certificate = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                authorities,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
