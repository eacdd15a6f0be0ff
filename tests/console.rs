//! The console's safety rules and endpoints, as seen through its sockets.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use minium_net::{Stream, TlsClient, TlsSettings, Verification};
use minium_testkit::{Certificates, Port, Program, Server, Value, eventually, show};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

const PATIENCE: Duration = Duration::from_secs(60);
const UPGRADE: &str = "Upgrade: websocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

struct Console {
    server: Server,
    port: Port,
}

impl Console {
    fn start(flags: &[&str]) -> Self {
        let port = Port::reserve();
        let number = port.number().to_string();
        let server = Server::with(&[&["--console", &number], flags].concat());
        Self { server, port }
    }

    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(("127.0.0.1", self.port.number())).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    /// The whole response to a request whose `headers` name the host.
    fn request(&self, path: &str, headers: &str) -> String {
        let request = format!("GET {path} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n");
        exchange(self.connect(), &request).unwrap()
    }

    fn get(&self, path: &str, headers: &str) -> String {
        self.request(path, &format!("Host: localhost\r\n{headers}"))
    }
}

fn exchange(mut stream: impl Read + Write, request: &str) -> io::Result<String> {
    stream.write_all(request.as_bytes())?;
    io::read_to_string(stream)
}

fn status(response: &str) -> &str {
    &response["HTTP/1.1 ".len()..][..3]
}

fn open_tunnel<S: Read + Write>(mut stream: S) -> WebSocket<S> {
    let request = format!("GET /resp HTTP/1.1\r\nHost: localhost\r\n{UPGRADE}\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    let head = String::from_utf8(head).unwrap();
    assert!(head.contains("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="), "{head}");
    WebSocket::from_raw_socket(stream, Role::Client, None)
}

fn call(tunnel: &mut WebSocket<impl Read + Write>, command: &str) -> String {
    let message = Message::binary(format!("{command}\r\n"));
    tunnel.send(message).unwrap();
    let mut received = Vec::new();
    loop {
        received.extend(tunnel.read().unwrap().into_data());
        if let Ok(reply) = Value::read(&mut BufReader::new(&received[..])) {
            return show(&reply);
        }
    }
}

#[test]
fn the_banner_points_to_pages_that_come_under_a_strict_policy() {
    let console = Console::start(&[]);
    let address = format!("http://127.0.0.1:{}", console.port.number());
    eventually(|| console.server.log().contains(&address));
    for path in ["/", "/app.js", "/style.css"] {
        let response = console.get(path, "");
        assert_eq!(status(&response), "200");
        assert!(response.contains("Content-Security-Policy: default-src 'none';"));
        assert!(!response.contains("unsafe-"));
    }
    assert_eq!(status(&console.get("/../Cargo.toml", "")), "404");
}

#[test]
fn only_addresses_and_known_names_pass_as_the_host() {
    let console = Console::start(&["--console-hosts", "cache.example"]);
    let status_for = |host| status(&console.request("/", &format!("Host: {host}\r\n"))).to_owned();
    for host in ["localhost:1", "127.0.0.1", "[::1]:80", "Cache.Example:80"] {
        assert_eq!(status_for(host), "200", "{host}");
    }
    for host in [
        "other.example",
        "localhost.example",
        "127.0.0.1.example",
        "[::1",
        "",
    ] {
        assert_eq!(status_for(host), "403", "{host}");
    }
    assert_eq!(status(&console.request("/", "")), "403");
}

#[test]
fn pages_of_other_origins_are_refused() {
    let console = Console::start(&[]);
    for origin in ["http://other.example", "http://localhost:81", "null"] {
        let headers = format!("Origin: {origin}\r\n{UPGRADE}");
        assert_eq!(status(&console.get("/resp", &headers)), "403");
        assert_eq!(status(&console.get("/metrics", &headers)), "403");
    }
    let own = console.get("/metrics", "Origin: http://localhost\r\n");
    assert_eq!(status(&own), "200");
}

#[test]
fn malformed_requests_get_an_error() {
    let console = Console::start(&[]);
    let send = |request: &str| exchange(console.connect(), request).unwrap();
    assert_eq!(status(&send("*1\r\n$4\r\nPING\r\n")), "400");
    assert_eq!(status(&send(&"A".repeat(32 * 1024))), "400");
    assert_eq!(
        status(&send("PUT / HTTP/1.0\r\nHost: localhost\r\n\r\n")),
        "405"
    );

    let chart = |query: &str| console.get(&format!("/chart.svg?{query}"), "");
    for query in [
        "",
        "size=0,0",
        "size=200",
        "size=200,200&line=NaN",
        "size=200,200&line=inf",
    ] {
        assert_eq!(status(&chart(query)), "400", "{query}");
    }
    for query in [
        "size=100,100",
        "size=200,100&age=&line=",
        "size=4000,100&age=1,0&line=0,1e12,3",
    ] {
        assert!(chart(query).contains("<svg"), "{query}");
    }
}

#[test]
fn a_tunnel_is_an_ordinary_client_with_the_browsers_address() {
    let console = Console::start(&["--requirepass", "secret"]);
    let socket = console.connect();
    let address = socket.local_addr().unwrap();
    let mut tunnel = open_tunnel(socket);
    assert!(call(&mut tunnel, "GET a").contains("NOAUTH"));
    assert_eq!(call(&mut tunnel, "AUTH secret"), "OK");
    assert!(call(&mut tunnel, "CLIENT INFO").contains(&format!(" addr={address} ")));

    let mut admin = console.server.client();
    admin.check("AUTH secret", "OK");
    tunnel.send(Message::binary("BLPOP jobs 0\r\n")).unwrap();
    admin.await_info("blocked_clients", 1);
    drop(tunnel);
    admin.await_info("blocked_clients", 0);
}

#[test]
fn metrics_need_a_user_who_may_run_info_and_health_needs_none() {
    let console = Console::start(&["--requirepass", "secret"]);
    let mut admin = console.server.client();
    admin.check("AUTH secret", "OK");
    admin.check("ACL SETUSER app on >pw ~* +get", "OK");
    admin.check("SET a 1", "OK");
    let as_user = |pair| console.get("/metrics", &format!("Authorization: Basic {pair}\r\n"));

    assert_eq!(status(&console.get("/health", "")), "200");
    assert_eq!(status(&console.get("/metrics", "")), "401");
    // These are `default:wrong`, `app:pw` and `default:secret`.
    assert_eq!(status(&as_user("ZGVmYXVsdDp3cm9uZw==")), "401");
    assert_eq!(status(&as_user("YXBwOnB3")), "403");
    let metrics = as_user("ZGVmYXVsdDpzZWNyZXQ=");
    for line in [
        "# TYPE minium_commands_processed_total counter",
        "minium_command_calls_total{command=\"set\"} 1",
        "minium_keys{db=\"0\"} 1",
        "minium_log_write_ok 1",
    ] {
        assert!(metrics.lines().any(|other| other == line), "{metrics}");
    }
}

#[test]
fn https_follows_the_rules_of_the_tls_port() {
    let (certificates, tls_port) = (Certificates::generate(), Port::reserve());
    let tls_port = tls_port.number().to_string();
    let flags = ["--console-tls", "yes", "--tls-port", &tls_port];
    let console = Console::start(&[&flags[..], &certificates.flags()].concat());
    let connect = |certified: bool| {
        let settings = TlsSettings {
            ca_cert_file: Some(certificates.authority.clone().into()),
            cert_file: certified.then(|| certificates.certificate.clone().into()),
            key_file: certified.then(|| certificates.key.clone().into()),
            ..TlsSettings::default()
        };
        let tls = TlsClient::new(&settings, Verification::default())?;
        Stream::connect("127.0.0.1", console.port.number(), Some(&tls), PATIENCE)
    };
    let request = "GET /health HTTP/1.0\r\nHost: localhost\r\n\r\n";
    let health = |certified| exchange(connect(certified)?, request);
    assert_eq!(status(&health(true).unwrap()), "200");
    assert!(health(false).is_err());

    let (mut tunnel, long) = (open_tunnel(connect(true).unwrap()), "x".repeat(50_000));
    assert_eq!(call(&mut tunnel, &format!("ECHO {long}")), long);
}

#[test]
fn a_console_that_cannot_be_served_stops_the_start() {
    let console = Console::start(&[]);
    let failure = |flags: &[&str]| Server::stopped(Program::Minium, flags).start_failure();
    let taken = console.port.number().to_string();
    assert!(failure(&["--console", &taken]).contains("the console cannot listen"));
    assert!(failure(&["--console-tls", "yes"]).contains("tls-port"));
}

#[test]
fn sizes_and_waiters_cover_only_the_keys_that_the_user_may_read() {
    let server = Server::start();
    let (mut admin, mut app) = (server.client(), server.client());
    admin.check("MSET app:a 1 drop:b 2 other:c 3", "OK");
    admin.check("ACL SETUSER app on >pw %R~app:* %W~drop:* +@read", "OK");
    app.check("AUTH app pw", "OK");
    let bytes = admin.int("MEMORY USAGE app:a");
    app.check(
        "SCANSIZES 0 COUNT 100",
        format!("[0, 1, [[app:a, string, {bytes}]]]"),
    );

    let _blocked = ["BLPOP app:q other:q 0", "BRPOP app:q 0"].map(|command| {
        let mut consumer = server.client();
        consumer.send(command);
        consumer
    });
    admin.await_info("blocked_clients", 2);
    admin.check("WAITERS", "[[app:q, list, 2], [other:q, list, 1]]");
    app.check("WAITERS", "[[app:q, list, 2]]");
    app.check("SCANSIZES 0 TYPE hash COUNT 100", "[0, 1, []]");
}

#[test]
fn the_progress_of_a_scan_predicts_the_number_of_keys() {
    let server = Server::start();
    let mut client = server.client();
    client.pipeline((0..10_000).map(|number| format!("SET key:{number} 1")));
    let reply = client.call("SCANSIZES 0 COUNT 2000");
    let [_, share, found] = reply.as_slice().unwrap() else {
        panic!("{reply:?}");
    };
    let estimate = found.as_slice().unwrap().len() as f64 / show(share).parse::<f64>().unwrap();
    assert!((8_500.0..11_500.0).contains(&estimate), "{estimate}");
}
