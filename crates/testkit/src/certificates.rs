//! Throwaway certificates for TLS.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;

/// A new authority, and one certificate from it that serves as a client's and as the server's for
/// `localhost` and `127.0.0.1`. The fields are the paths of PEM files, removed on drop.
pub struct Certificates {
    pub authority: String,
    pub certificate: String,
    pub key: String,
    _folder: TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let write = |name: &str, pem: String| {
            let path = folder.path().join(name);
            fs::write(&path, pem).expect("writing a PEM file");
            path.display().to_string()
        };
        let [authority, certificate, key] = issue().expect("generating certificates");
        Self {
            authority: write("authority.pem", authority),
            certificate: write("certificate.pem", certificate),
            key: write("key.pem", key),
            _folder: folder,
        }
    }

    /// The flags that make a server use these files.
    pub fn flags(&self) -> [&str; 6] {
        [
            "--tls-ca-cert-file",
            &self.authority,
            "--tls-cert-file",
            &self.certificate,
            "--tls-key-file",
            &self.key,
        ]
    }
}

fn issue() -> Result<[String; 3], rcgen::Error> {
    let (authority_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "Test authority");

    let names = ["localhost".to_owned(), "127.0.0.1".to_owned()];
    let issuer = Issuer::from_params(&authority, &authority_key);
    let certificate = CertificateParams::new(names)?.signed_by(&key, &issuer)?;
    Ok([
        authority.self_signed(&authority_key)?.pem(),
        certificate.pem(),
        key.serialize_pem(),
    ])
}
