//! TLS between a [`Stream`] and an echo server on each driver.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use minium_net::{
    ClientAuth, DriverKind, Event, Listener, Stream, TlsClient, TlsProtocols, TlsServer,
    TlsSettings, Verification, Waker, drivers,
};
use minium_testkit::{Certificates, PATIENCE};

struct Echo {
    port: u16,
    tls: TlsServer,
    stop: Arc<AtomicBool>,
    waker: Waker,
}

impl Echo {
    fn on_each_driver(settings: &TlsSettings, client_auth: ClientAuth) -> [Self; 2] {
        [DriverKind::Auto, DriverKind::Mio]
            .map(|kind| Self::start(kind, TlsServer::new(settings, client_auth).unwrap()))
    }

    fn start(kind: DriverKind, tls: TlsServer) -> Self {
        let listener = Listener::tcp(([127, 0, 0, 1], 0).into(), 16).unwrap();
        let port = listener.local_addr().unwrap().port();
        let seed = drivers(kind, vec![listener.with_tls(tls.clone())], 1)
            .unwrap()
            .remove(0);
        let (stop, waker) = (Arc::new(AtomicBool::new(false)), seed.waker());
        let stopped = stop.clone();
        thread::spawn(move || {
            let mut driver = seed.start().unwrap();
            while !stopped.load(Ordering::Relaxed) {
                match driver.next_event() {
                    None => driver.poll(None).unwrap(),
                    Some(Event::Accepted(_, peer)) => assert!(peer.tls),
                    Some(Event::Received(id, chunk)) if *chunk == *b"quit" => driver.close(id),
                    Some(Event::Received(id, chunk)) => driver.send(id, &mut chunk.to_vec()),
                    Some(Event::Finished(id)) => driver.close(id),
                    Some(Event::Drained(_) | Event::Closed(_)) => {}
                }
            }
        });
        Self {
            port,
            tls,
            stop,
            waker,
        }
    }

    fn connect(&self, client: &TlsClient) -> io::Result<Stream> {
        Stream::connect("127.0.0.1", self.port, Some(client), PATIENCE)
    }

    fn serves(&self, client: &TlsClient) -> bool {
        self.connect(client)
            .and_then(|mut stream| echo(&mut stream, b"hello"))
            .is_ok()
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        (self.waker)();
    }
}

fn echo(stream: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes)?;
    let mut reply = vec![0; bytes.len()];
    stream.read_exact(&mut reply)?;
    assert!(reply == bytes);
    Ok(())
}

fn settings(identity: Option<&Certificates>, trusted: &Certificates) -> TlsSettings {
    TlsSettings {
        cert_file: identity.map(|own| own.certificate.clone().into()),
        key_file: identity.map(|own| own.key.clone().into()),
        ca_cert_file: Some(trusted.authority.clone().into()),
        ..TlsSettings::default()
    }
}

fn client(identity: Option<&Certificates>, trusted: &Certificates) -> TlsClient {
    TlsClient::new(&settings(identity, trusted), Verification::Host).unwrap()
}

#[test]
fn messages_of_any_size_come_back_and_the_close_is_clean() {
    let own = Certificates::generate();
    for server in Echo::on_each_driver(&settings(Some(&own), &own), ClientAuth::Required) {
        let mut stream = server.connect(&client(Some(&own), &own)).unwrap();
        for len in [1, 16_383, 16_384, 16_385, 1 << 20] {
            let mut bytes = vec![0; len];
            fastrand::Rng::with_seed(1).fill(&mut bytes);
            echo(&mut stream, &bytes).unwrap();
        }
        stream.write_all(b"quit").unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn client_certificates_are_checked_as_configured() {
    let (own, foreign) = (Certificates::generate(), Certificates::generate());
    let clients = [Some(&own), None, Some(&foreign)].map(|identity| client(identity, &own));
    for (client_auth, expected) in [
        (ClientAuth::Required, [true, false, false]),
        (ClientAuth::Optional, [true, true, false]),
        (ClientAuth::No, [true, true, true]),
    ] {
        for server in Echo::on_each_driver(&settings(Some(&own), &own), client_auth) {
            assert_eq!(
                clients.each_ref().map(|client| server.serves(client)),
                expected
            );
        }
    }
}

#[test]
fn server_certificates_are_checked_as_configured() {
    let (own, foreign) = (Certificates::generate(), Certificates::generate());
    let [server, _] = Echo::on_each_driver(&settings(Some(&own), &own), ClientAuth::No);
    for (verification, expected) in [
        (Verification::Host, [true, false, false]),
        (Verification::Authority, [true, true, false]),
        (Verification::Nothing, [true, true, true]),
    ] {
        let served = [
            (&own, "localhost"),
            (&own, "other.invalid"),
            (&foreign, "localhost"),
        ]
        .map(|(trusted, name)| {
            let client = TlsClient::new(&settings(None, trusted), verification).unwrap();
            server.serves(&client.with_server_name(name))
        });
        assert_eq!(served, expected);
    }
}

#[test]
fn only_the_allowed_protocol_versions_connect() {
    let own = Certificates::generate();
    let only = |protocols| TlsSettings {
        protocols,
        ..settings(Some(&own), &own)
    };
    let versions = [TlsProtocols::Tls12, TlsProtocols::Tls13];
    for allowed in versions {
        let [server, _] = Echo::on_each_driver(&only(allowed), ClientAuth::Required);
        for offered in versions {
            let client = TlsClient::new(&only(offered), Verification::Host).unwrap();
            assert_eq!(server.serves(&client), offered == allowed);
        }
    }
}

#[test]
fn a_reload_affects_new_connections_only_and_a_failed_one_none() {
    let (old, new) = (Certificates::generate(), Certificates::generate());
    for server in Echo::on_each_driver(&settings(Some(&old), &old), ClientAuth::No) {
        let mut established = server.connect(&client(None, &old)).unwrap();
        let mismatched = TlsSettings {
            key_file: Some(old.key.clone().into()),
            ..settings(Some(&new), &new)
        };
        assert!(server.tls.reload(&mismatched, ClientAuth::No).is_err());
        assert!(server.serves(&client(None, &old)));

        server
            .tls
            .reload(&settings(Some(&new), &new), ClientAuth::No)
            .unwrap();
        assert!(server.serves(&client(None, &new)) && !server.serves(&client(None, &old)));
        echo(&mut established, b"still here").unwrap();
    }
}

#[test]
fn stalled_and_plain_clients_are_dropped_and_disturb_nobody() {
    let own = Certificates::generate();
    let servers = Echo::on_each_driver(&settings(Some(&own), &own), ClientAuth::No);
    let (mut established, mut unwelcome) = (Vec::new(), Vec::new());
    for server in &servers {
        established.push(server.connect(&client(None, &own)).unwrap());
        for opening in [&b""[..], b"\x16\x03\x01\x02\x00\x01", b"PING\r\n"] {
            let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            stream.write_all(opening).unwrap();
            unwelcome.push(stream);
        }
        assert!(server.serves(&client(None, &own)));
    }
    for mut stream in unwelcome {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    for mut stream in established {
        echo(&mut stream, b"still here").unwrap();
    }
}
