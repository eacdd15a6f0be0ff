//! RESP on the wire: what is accepted, what is refused, and what comes back.

use std::net::Shutdown;

use minium_testkit::{Server, Value};

#[test]
fn inline_commands_are_split_like_a_shell_line() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("PING\r\n\r\n  SET  k \"a b\\x21\"\nGET 'k'\r\n");
    for reply in ["PONG", "OK", "a b!"] {
        client.expect(reply);
    }
}

#[test]
fn empty_and_null_requests_are_skipped() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("*0\r\n*-1\r\n*-10\r\n");
    client.check("PING", "PONG");
}

#[test]
fn a_request_may_arrive_a_byte_at_a_time() {
    let server = Server::with(&["--threads", "1"]);
    let (mut client, mut other) = (server.client(), server.client());
    for byte in b"*2\r\n$4\r\nECHO\r\n$4\r\na\r\nb\r\nPING\r\n" {
        client.send_raw([*byte]);
        other.check("PING", "PONG");
    }
    assert_eq!(client.read(), Value::Bulk(b"a\r\nb".into()));
    client.expect("PONG");
}

#[test]
fn keys_and_values_of_any_bytes_and_size_come_back_whole() {
    let server = Server::start();
    let mut client = server.client();
    let key: Vec<u8> = (0..=255).collect();
    for len in [0, 1, 4095, 4096, 16_385, 65_536, 5_000_001] {
        let value = key.repeat(len / 256 + 1)[..len].to_vec();
        client.send_args(&[&b"SET"[..], &key, &value]);
        client.send_args(&[&b"GET"[..], &key]);
        client.expect("OK");
        assert!(client.read() == Value::Bulk(value), "{len} bytes");
    }
}

#[test]
fn a_pipeline_is_answered_in_order_and_goes_on_after_errors() {
    let server = Server::start();
    let commands = ["INCR n", "NOSUCHCOMMAND", "GET"].repeat(2000);
    let replies = server.client().pipeline(commands);
    for (count, replies) in (1..).zip(replies.chunks(3)) {
        assert_eq!(replies[0], Value::Int(count));
        assert!(matches!(replies[1..], [Value::Error(_), Value::Error(_)]));
    }
}

#[test]
fn a_malformed_request_gets_an_error_and_closes_only_its_connection() {
    let server = Server::start();
    let mut bystander = server.client();
    let endless = "1".repeat(65_600);
    let cases = [
        ("*x\r\n", "invalid multibulk length"),
        ("*3000000000\r\n", "invalid multibulk length"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$abc\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\n$99999999999999999999\r\n", "invalid bulk length"),
        ("*1\r\n+PING\r\n", "expected '$', got '+'"),
        ("SET k \"open\r\n", "unbalanced quotes in request"),
        ("SET k \"a\"b\r\n", "unbalanced quotes in request"),
        (&endless, "too big inline request"),
        (&format!("*{endless}"), "too big mbulk count string"),
        (&format!("*1\r\n${endless}"), "too big bulk count string"),
    ];
    for (request, problem) in cases {
        let mut client = server.client();
        client.send_raw(format!("PING\r\n{request}"));
        client.expect("PONG");
        client.expect(format!("ERR Protocol error: {problem}"));
        assert!(client.is_closed(), "after {problem}");
        bystander.check("PING", "PONG");
    }
}

#[test]
fn proto_max_bulk_len_bounds_arguments_and_strings() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        "CONFIG SET proto-max-bulk-len 1mb => OK
         SETRANGE k 1048575 x => 1048576
         APPEND k x           => ERR string exceeds maximum allowed size (proto-max-bulk-len)",
    );
    client.send_raw("*2\r\n$4\r\nECHO\r\n$1048577\r\n");
    client.expect("ERR Protocol error: invalid bulk length");
}

#[test]
fn wrong_commands_get_errors_and_change_nothing() {
    Server::start().client().script(
        r#"SET k 9223372036854775807
         NOSUCH a b      => ERR unknown command 'NOSUCH', with args beginning with: 'a' 'b'...
         "a\r\nb"        => ERR unknown command 'a  b'...
         CLIENT NOSUCH   => ERR unknown subcommand 'NOSUCH'. Try CLIENT HELP.
         SET k           => ERR wrong number of arguments for 'set' command
         CONFIG GET      => ERR wrong number of arguments for 'config|get' command
         SET k v NX XX   => ERR syntax error
         SET k v EX 0    => ERR invalid expire time in 'set' command
         INCR k          => ERR increment or decrement would overflow
         LPUSH k a       => WRONGTYPE Operation against a key holding the wrong kind of value
         SELECT 16       => ERR DB index is out of range
         gEt k           => 9223372036854775807"#,
    );
}

#[test]
fn hello_switches_the_protocol_and_reset_switches_it_back() {
    let server = Server::start();
    let mut client = server.client();
    client.script(
        "HSET h f v
         HELLO 4             => NOPROTO unsupported protocol version
         HGETALL h           => [f, v]
         HELLO 3 SETNAME app => {server: redis, version: 8..., proto: 3, id: ...}
         HGETALL h           => {f: v}
         CLIENT GETNAME      => app",
    );
    assert_eq!(client.call("GET missing"), Value::Null);
    client.check("RESET", "RESET");
    assert_eq!(client.call("GET missing"), Value::NullBulk);
}

#[test]
fn nothing_runs_after_quit() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("QUIT\r\nSET k v\r\n");
    client.expect("OK");
    assert!(client.is_closed());
    server.client().check("EXISTS k", "0");
}

#[test]
fn a_client_that_closes_its_sending_half_still_gets_its_replies() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("SET k v\r\nGET k\r\n*2\r\n$3\r\nDEL\r\n$1\r\n");
    client.stream().shutdown(Shutdown::Write).unwrap();
    client.expect("OK");
    client.expect("v");
    assert!(client.is_closed());
    server.client().check("GET k", "v");
}

#[test]
fn closing_the_sending_half_does_not_cut_a_pipeline_short_at_a_save() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("SAVE\r\nCONFIG SET appendonly no\r\nSET k v\r\n");
    client.stream().shutdown(Shutdown::Write).unwrap();
    for _ in 0..3 {
        client.expect("OK");
    }
    assert!(client.is_closed());
}

#[test]
fn a_pattern_with_many_stars_is_answered() {
    let server = Server::start();
    let mut client = server.client();
    client.check(format!("SET {} v", "a".repeat(200)), "OK");
    client.check(format!("KEYS {}b", "a*".repeat(60)), "[]");
}
