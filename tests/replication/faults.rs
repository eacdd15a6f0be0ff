//! Primaries and replicas that misbehave, played by the test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use minium_testkit::{Client, PATIENCE, Server, Value, eventually, show};

use crate::{fill, pair};

const ID: &str = "0123456789012345678901234567890123456789";

/// The dump of a server that has run these commands.
fn snapshot(commands: &str) -> Vec<u8> {
    let server = Server::start();
    server.client().script(format!("{commands}\nSAVE"));
    std::fs::read(server.dir().join("dump.rdb")).unwrap()
}

/// Answers a replica's handshake, and announces a snapshot of `size` bytes.
fn begin_full_sync(listener: &TcpListener, size: usize) -> TcpStream {
    let (mut link, _) = listener.accept().unwrap();
    let mut requests = BufReader::new(link.try_clone().unwrap());
    while !show(&Value::read(&mut requests).unwrap()).contains("PSYNC") {
        link.write_all(b"+OK\r\n").unwrap();
    }
    write!(link, "\n+FULLRESYNC {ID} 7\r\n\n${size}\r\n").unwrap();
    link
}

fn listen_for(replica: &mut Client) -> TcpListener {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    replica.check(format!("REPLICAOF 127.0.0.1 {port}"), "OK");
    listener
}

fn await_error(client: &mut Client, text: &str) {
    eventually(|| (client.try_info("master_link_error")).is_some_and(|it| it.contains(text)));
}

#[test]
fn old_data_stays_until_a_snapshot_has_come_whole_and_sound() {
    let (replica, whole) = (Server::start(), snapshot("SET new value"));
    let mut client = replica.client();
    client.check("SET old 1", "OK");
    let listener = listen_for(&mut client);

    let mut link = begin_full_sync(&listener, whole.len());
    link.write_all(&whole[..whole.len() - 1]).unwrap();
    client.await_info("master_sync_in_progress", 1);
    drop(link);
    let mut damaged = whole.clone();
    damaged[whole.len() - 10] ^= 1;
    let mut link = begin_full_sync(&listener, whole.len());
    link.write_all(&damaged).unwrap();
    await_error(&mut client, "checksum");
    client.check("KEYS *", "[old]");

    let mut link = begin_full_sync(&listener, whole.len());
    let stream = b"*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n";
    link.write_all(&[&whole[..], stream].concat()).unwrap();
    client.await_info("slave_repl_offset", 7 + stream.len());
    assert_eq!(client.sorted("KEYS *"), ["n", "new"]);
}

#[test]
fn a_snapshot_with_no_checksum_is_replaced_by_one_that_has_it() {
    let (replica, mut unchecked) = (Server::start(), snapshot("SET a 1"));
    unchecked.last_chunk_mut::<8>().unwrap().fill(0);
    let mut client = replica.client();
    let mut link = begin_full_sync(&listen_for(&mut client), unchecked.len());
    link.write_all(&unchecked).unwrap();
    client.await_info("aof_rewrites", 1);
    client.check("GET a", "1");
}

#[test]
fn a_replica_that_cannot_apply_a_command_stops_and_says_why() {
    let whole = snapshot("SET text a");
    let failing_block = ["MULTI", "SET begun 1", "INCR text", "SET skipped 1", "EXEC"];
    for (commands, reason) in [
        (&["JSON.SET doc $ 1"][..], "JSON.SET"),
        (&["CONFIG SET requirepass x"], "config|set"),
        (&failing_block, "incr \"text\" failed"),
    ] {
        let mut replica = Server::start();
        let mut client = replica.client();
        let mut link = begin_full_sync(&listen_for(&mut client), whole.len());
        link.write_all(&whole).unwrap();
        for command in commands.iter().chain(&["SET after 1"]) {
            write!(link, "*{}\r\n", command.split(' ').count()).unwrap_or_default();
            for word in command.split(' ') {
                write!(link, "${}\r\n{word}\r\n", word.len()).unwrap_or_default();
            }
        }
        await_error(&mut client, reason);
        assert_eq!(client.info("master_link_halted"), "1");
        assert_eq!(client.info("slave_priority"), "0");
        assert_ne!(client.info("master_replid"), ID);
        client.check("EXISTS skipped after", "0");

        let contents = replica.contents();
        replica.restart();
        assert_eq!(replica.contents(), contents);
    }
}

#[test]
fn a_replica_with_too_few_databases_keeps_its_data() {
    let (primary, replica) = (Server::start(), Server::with(&["--databases", "2"]));
    primary.client().script("SELECT 5\nSET a 1");
    let (mut client, command) = (
        replica.client(),
        format!("REPLICAOF 127.0.0.1 {}", primary.port()),
    );
    client.script(format!("SET old 1\n{command}"));
    await_error(&mut client, "raise --databases");
    client.check("GET old", "1");

    primary.client().check("FLUSHALL", "OK");
    replica.follow(&primary);
    client.check("DBSIZE", "0");
}

#[test]
fn a_reader_that_stalls_holds_up_neither_saves_nor_other_replicas() {
    let (primary, replica) = (Server::start(), Server::start());
    let mut client = primary.client();
    fill(&mut client, 24);
    let mut stalled = primary.client();
    stalled.check("REPLCONF capa eof rdb-only 1", "OK");
    stalled.send("SYNC");
    eventually(|| {
        client
            .try_info("slave0")
            .is_some_and(|it| it.contains("send_bulk"))
    });
    client.script("FLUSHALL\nSAVE");
    replica.follow(&primary);

    let (mut reader, mut header, mut rest) =
        (BufReader::new(stalled.stream()), String::new(), vec![]);
    while !header.contains('$') {
        reader.read_line(&mut header).unwrap();
    }
    reader.read_to_end(&mut rest).unwrap();
    let mark = header.trim().strip_prefix("$EOF:").unwrap();
    let mut restored = Server::stopped(minium_testkit::Program::Minium, &[]);
    let dump = rest.strip_suffix(mark.as_bytes()).unwrap();
    std::fs::write(restored.dir().join("dump.rdb"), dump).unwrap();
    restored.restart();
    restored.client().check("DBSIZE", "96");
}

#[test]
fn a_peer_is_sent_nothing_that_it_would_misread() {
    let (primary, _replica) = pair(&[]);
    let mut client = primary.client();
    client.script("RPUSH queue job");
    let (id, offset) = (
        client.info("master_replid"),
        client.info_int("master_repl_offset"),
    );
    let resume = || {
        let mut peer = primary.client();
        peer.script("REPLCONF capa eof capa psync2 version 9.1.0");
        peer.send(format!("PSYNC {id} {}", offset + 1));
        peer
    };

    let mut peer = resume();
    peer.expect("...CONTINUE ...");
    client.script(
        "QUEUE.TAKE queue LEFT 1000 => ERR a Valkey replica is attached, and cannot take list leases
         SADDEX set 10 a            => ERR ...cannot take set and sorted set member deadlines
         XADD s MAXLEN ~ 5 ACKED * f v => ERR ...cannot take the stream options of Redis 8
         XADD s 1-1 ACKED v         => 1-1",
    );
    drop(peer);
    client.await_info("connected_slaves", 1);
    client.script("QUEUE.TAKE queue LEFT 600000");

    let mut received = Vec::new();
    let mut link = resume().stream().try_clone().unwrap();
    link.set_read_timeout(Some(PATIENCE)).unwrap();
    link.read_to_end(&mut received).unwrap_or_default();
    assert!(!String::from_utf8_lossy(&received).contains("QUEUE"));
    resume().expect("ERR a Valkey replica cannot take list leases...key \"queue\"...");
}
