//! Where the server listens, and clients that stall.

use std::io::{BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;

use minium_testkit::{Program, Server, Value, show};

#[test]
fn a_unix_socket_is_served_survives_a_crash_and_is_removed_at_the_end() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("minium.sock");
    let mut server = Server::with(&[
        "--unixsocket",
        path.to_str().unwrap(),
        "--unixsocketperm",
        "660",
    ]);
    server.restart();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o660);

    let mut stream = UnixStream::connect(&path).unwrap();
    stream.write_all(b"PING\r\n").unwrap();
    assert_eq!(
        show(&Value::read(&mut BufReader::new(stream)).unwrap()),
        "PONG"
    );

    server.stop();
    assert!(!path.exists());
}

#[test]
fn a_server_with_nowhere_to_listen_does_not_start() {
    let said = Server::stopped(Program::Minium, &["--port", "0"]).start_failure();
    assert!(said.contains("nowhere to listen"), "{said}");
}

#[test]
fn clients_that_stall_inside_a_request_do_not_disturb_the_others() {
    let server = Server::start();
    let mut stalled: Vec<_> = (0..200).map(|_| server.client()).collect();
    for client in &mut stalled {
        client.send_raw("*2\r\n$4\r\nECHO\r\n$5\r\nhel");
    }
    server.client().check("PING", "PONG");
    for client in &mut stalled {
        client.send_raw("lo\r\n");
        assert_eq!(client.read(), Value::Bulk(b"hello".into()));
    }
}
