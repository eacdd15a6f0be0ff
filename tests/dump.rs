//! DUMP, RESTORE and MIGRATE.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::thread;

use minium_testkit::{Client, Port, Server, Value, show};

/// A payload, quoted for a transcript.
fn dump(client: &mut Client, key: &str) -> String {
    let dumped = client.call(format!("DUMP {key}"));
    let bytes = dumped.as_bytes().expect("a payload").iter();
    let escapes: Vec<_> = bytes.map(|byte| format!("\\x{byte:02x}")).collect();
    format!("\"{}\"", escapes.concat())
}

#[test]
fn restore_recreates_a_value_without_its_deadline() {
    let server = Server::start();
    let mut client = server.client();
    client.script("RPUSH list a 1 b\nEXPIRE list 1000\nDUMP missing => nil");
    let list = dump(&mut client, "list");
    client.script(format!(
        "RESTORE copy 0 {list} => OK
         LRANGE copy 0 -1 => [a, 1, b]
         TTL copy => -1
         RESTORE copy 0 {list} => BUSYKEY Target key name already exists.
         RESTORE copy 4102444800000 {list} REPLACE ABSTTL => OK
         PEXPIRETIME copy => 4102444800000
         RESTORE copy 1 {list} REPLACE ABSTTL => OK
         EXISTS copy => 0
         RESTORE copy 0 {list} IDLETIME 1000 => OK"
    ));
    assert!((1000..2000).contains(&client.int("OBJECT IDLETIME copy")));
}

#[test]
fn a_refused_restore_leaves_the_old_value() {
    let server = Server::start();
    let mut client = server.client();
    client.script("SET k old");
    let sound = dump(&mut client, "k");
    let ending = r"\x0b\x00\x00\x00\x00\x00\x00\x00\x00\x00";
    client.script(format!(
        r#"RESTORE k 0 nonsense REPLACE => ERR DUMP payload version or checksum are wrong
           RESTORE k 0 "\x02\x02\x01a\x01a{ending}" REPLACE => ERR Bad data format
           RESTORE k 0 "\x01\x80\x7f\xff\xff\xff{ending}" REPLACE => ERR Bad data format
           RESTORE k 0 "\x1c{ending}" REPLACE => ERR Bad data format: Redis's array type ...
           RESTORE k -1 {sound} REPLACE => ERR Invalid TTL value, must be >= 0
           RESTORE k 9223372036854775807 {sound} REPLACE => ERR invalid expire time ...
           RESTORE k 0 {sound} REPLACE FREQ 256 => ERR Invalid FREQ value...
           RESTORE k 0 {sound} REPLACE FREQ 1 IDLETIME 1 => ERR syntax error
           GET k => old
           TTL k => -1"#
    ));
}

#[test]
fn a_restored_list_wakes_a_waiter() {
    let server = Server::start();
    let (mut client, mut waiter) = (server.client(), server.client());
    client.script("RPUSH list job");
    let list = dump(&mut client, "list");
    waiter.send("BLPOP queue 0");
    client.await_info("blocked_clients", 1);
    client.check(format!("RESTORE queue 0 {list}"), "OK");
    waiter.expect("[queue, job]");
}

fn migrate_to(port: u16) -> String {
    format!("MIGRATE 127.0.0.1 {port}")
}

#[test]
fn migrate_moves_or_copies_keys_with_their_deadlines() {
    let (source, target) = (Server::start(), Server::start());
    let migrate = migrate_to(target.port());
    source.client().script(format!(
        r#"MSET a 1 b 2 c 3
           EXPIRE a 100000
           {migrate} a 2 60000 => OK
           {migrate} a 2 60000 => NOKEY
           {migrate} "" 2 60000 COPY KEYS b missing c => OK
           MGET a b c => [nil, 2, 3]"#
    ));
    assert_eq!(source.client().info_int("migrate_cached_sockets"), 1);
    let mut client = target.client();
    client.script("SELECT 2\nMGET a b c => [1, 2, 3]\nTTL b => -1");
    assert!((90_000..=100_000).contains(&client.int("TTL a")));
}

#[test]
fn only_keys_that_the_target_took_are_deleted() {
    let (source, target) = (Server::start(), Server::start());
    let migrate = migrate_to(target.port());
    target.client().script("SET b theirs");
    source.client().script(format!(
        r#"MSET a 1 b 2 c 3
           {migrate} a 99 60000 => ERR Target instance replied with error: ERR DB index ...
           {migrate} a 0 60000 AUTH wrong => ERR Target instance replied with error: ...
           {migrate} "" 0 60000 KEYS a b c => ERR Target instance replied with error: BUSYKEY ...
           MGET a b c => [nil, 2, nil]
           {migrate} b 0 60000 REPLACE => OK"#
    ));
    target.client().check("MGET a b c", "[1, 2, 3]");
}

#[test]
fn a_target_that_restarted_is_reached_again() {
    let (source, mut target) = (Server::start(), Server::start());
    let migrate = migrate_to(target.port());
    let mut client = source.client();
    client.script(format!("MSET a 1 b 2\n{migrate} a 1 60000"));
    target.restart();
    client.check(format!("{migrate} b 1 60000"), "OK");
    target.client().script("SELECT 1\nGET b => 2");
}

#[test]
fn keys_stay_when_the_target_is_absent_or_silent() {
    let (server, absent) = (Server::start(), Port::reserve());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = server.client();
    client.script("SET k v");
    for port in [absent.number(), silent.local_addr().unwrap().port()] {
        client.check(format!("{} k 0 50", migrate_to(port)), "IOERR ...");
    }
    client.check("GET k", "v");
    assert_eq!(client.info_int("migrate_cached_sockets"), 0);
}

#[test]
fn a_target_that_fails_half_way_costs_no_key() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let migrate = migrate_to(listener.local_addr().unwrap().port());
    let target = thread::spawn(move || {
        let mut link = BufReader::new(listener.accept().unwrap().0);
        let answers = ["+OK\r\n", "+OK\r\n", ":1\r\n"];
        answers.map(|answer| {
            let command = Value::read(&mut link).unwrap();
            link.get_mut().write_all(answer.as_bytes()).unwrap();
            show(&command.as_slice().unwrap()[0])
        })
    });
    Server::start().client().script(format!(
        r#"MSET a 1 b 2
           {migrate} "" 0 60000 KEYS a b => IOERR error or timeout reading to target instance
           MGET a b => [nil, 2]"#
    ));
    assert_eq!(target.join().unwrap(), ["SELECT", "RESTORE", "RESTORE"]);
}

#[test]
fn the_keys_of_migrate_are_found_past_any_password() {
    Server::start().client().script(
        r#"COMMAND GETKEYS MIGRATE h 1 k 0 0 AUTH keys => [k]
           COMMAND GETKEYS MIGRATE h 1 "" 0 0 AUTH2 keys keys KEYS a b => [a, b]
           MIGRATE h 1 k 0 0 KEYS a => ERR When using MIGRATE KEYS option, ..."#,
    );
}

#[test]
fn restored_and_migrated_keys_stay_so_after_a_crash() {
    let (mut server, target) = (Server::start(), Server::start());
    let mut client = server.client();
    client.script("SADD set a b\nSPEXPIREAT set 4102444800000 MEMBERS 1 a");
    let (set, migrate) = (dump(&mut client, "set"), migrate_to(target.port()));
    client.script(format!("RESTORE copy 900000 {set}\n{migrate} set 0 60000"));
    let deadline = client.int("PEXPIRETIME copy");

    server.restart();
    server.client().script(format!(
        "EXISTS set => 0
         PEXPIRETIME copy => {deadline}
         SPERSIST copy MEMBERS 2 a b => [1, -1]"
    ));
    let mut client = target.client();
    client.check("SPERSIST set MEMBERS 2 a b", "[1, -1]");
}
