//! The TLS port: certificates of both ends, and renewing them while the server runs.

use std::fs;
use std::io::{self, BufReader, Write};

use minium_net::{Stream, TlsClient, TlsProtocols, TlsSettings, Verification};
use minium_testkit::{Certificates, Client, PATIENCE, Port, Program, Server, Value, show};

struct Secured {
    server: Server,
    port: Port,
}

impl Secured {
    fn start(certificates: &Certificates) -> Self {
        let port = Port::reserve();
        let number = port.number().to_string();
        let server = Server::with(&[&certificates.flags()[..], &["--tls-port", &number]].concat());
        Self { server, port }
    }

    fn connect(&self, settings: &TlsSettings) -> io::Result<BufReader<Stream>> {
        let client = TlsClient::new(settings, Verification::Host)?;
        Stream::connect("localhost", self.port.number(), Some(&client), PATIENCE)
            .map(BufReader::new)
    }

    fn serves(&self, settings: &TlsSettings) -> bool {
        let reply = self
            .connect(settings)
            .and_then(|mut stream| call(&mut stream, "PING"));
        reply.is_ok_and(|reply| show(&reply) == "PONG")
    }
}

fn call(stream: &mut BufReader<Stream>, command: &str) -> io::Result<Value> {
    stream
        .get_mut()
        .write_all(format!("{command}\r\n").as_bytes())?;
    Value::read(stream)
}

fn anonymous(trusted: &Certificates) -> TlsSettings {
    TlsSettings {
        ca_cert_file: Some(trusted.authority.clone().into()),
        ..TlsSettings::default()
    }
}

fn certified(own: &Certificates) -> TlsSettings {
    TlsSettings {
        cert_file: Some(own.certificate.clone().into()),
        key_file: Some(own.key.clone().into()),
        ..anonymous(own)
    }
}

#[test]
fn both_ports_serve_the_same_data() {
    let certificates = Certificates::generate();
    let secured = Secured::start(&certificates);
    let value = vec![b'x'; 3 << 20];
    secured
        .server
        .client()
        .call_args(&[b"SET", &b"big"[..], &value]);

    let mut stream = secured.connect(&certified(&certificates)).unwrap();
    assert!(call(&mut stream, "GET big").unwrap() == Value::Bulk(value));
    assert_eq!(show(&call(&mut stream, "QUIT").unwrap()), "OK");
    assert!(secured.server.log().contains("(TLS)"));
}

#[test]
fn plain_commands_on_the_tls_port_do_not_run() {
    let secured = Secured::start(&Certificates::generate());
    let mut plain = Client::connect(secured.port.number()).unwrap();
    assert!(plain.try_call("SET key value").is_err());
    secured.server.client().check("DBSIZE", "0");
}

#[test]
fn clients_need_a_certificate_unless_that_is_turned_off() {
    let certificates = Certificates::generate();
    let secured = Secured::start(&certificates);
    assert!(secured.serves(&certified(&certificates)));
    assert!(!secured.serves(&anonymous(&certificates)));

    secured
        .server
        .client()
        .check("CONFIG SET tls-auth-clients optional", "OK");
    assert!(secured.serves(&anonymous(&certificates)));
}

#[test]
fn protocol_versions_can_be_restricted() {
    let certificates = Certificates::generate();
    let secured = Secured::start(&certificates);
    let old = TlsSettings {
        protocols: TlsProtocols::Tls12,
        ..certified(&certificates)
    };
    assert!(secured.serves(&old));

    secured.server.client().script(
        "CONFIG SET tls-protocols TLSv1.1 => ...must be TLSv1.2, TLSv1.3 or both
         CONFIG SET tls-protocols tlsv1.3 => OK",
    );
    assert!(!secured.serves(&old) && secured.serves(&certified(&certificates)));
}

#[test]
fn renewed_files_are_taken_up_without_dropping_clients() {
    let (old, new) = (Certificates::generate(), Certificates::generate());
    let secured = Secured::start(&old);
    let mut established = secured.connect(&certified(&old)).unwrap();
    let reload = format!("CONFIG SET tls-cert-file {}", old.certificate);

    fs::copy(&new.key, &old.key).unwrap();
    secured
        .server
        .client()
        .check(&reload, "...Unable to update TLS configuration...");
    fs::copy(&new.certificate, &old.certificate).unwrap();
    fs::copy(&new.authority, &old.authority).unwrap();
    assert!(!secured.serves(&certified(&new)));

    secured.server.client().check(&reload, "OK");
    assert!(secured.serves(&certified(&new)));
    assert_eq!(show(&call(&mut established, "PING").unwrap()), "PONG");
}

#[test]
fn incomplete_tls_settings_stop_the_start() {
    let (certificates, port) = (Certificates::generate(), Port::reserve());
    let (cert, key, number) = (
        &*certificates.certificate,
        &*certificates.key,
        port.number().to_string(),
    );
    for (flags, complaint) in [
        (&[][..], "needs tls-cert-file and tls-key-file"),
        (&["--tls-cert-file", cert], "must be given together"),
        (
            &["--tls-cert-file", cert, "--tls-key-file", key],
            "needs tls-ca-cert-file",
        ),
        (
            &["--tls-cert-file", key, "--tls-key-file", key],
            &format!("cannot read certificates from {key}"),
        ),
        (
            &["--tls-cert-file", cert, "--tls-key-file", cert],
            "cannot read an unencrypted private key",
        ),
    ] {
        let flags = [flags, &["--tls-port", &number]].concat();
        let said = Server::stopped(Program::Minium, &flags).start_failure();
        assert!(said.contains(complaint), "{said}");
    }
}
