//! Values and files that travel to the peers and back.

use std::fs::{self, File};

use minium_rdb::{Dialect, Reader, Record, Writer};
use minium_testkit::{Client, Program, Server, Value, show};

const PEERS: [(Program, Dialect); 2] = [
    (Program::Redis, Dialect::Redis),
    (Program::Valkey, Dialect::Valkey),
];

/// Every type in each of the peers' encodings.
fn fill_portable(client: &mut Client) {
    let long = "compressible".repeat(900);
    client.script(format!(
        "MSET text hello number -70000 huge 9223372036854775807 long {long}
         PEXPIREAT text 4102444800123
         RPUSH list a 1 -5000 8000000 {long}
         SADD integers 1 -2 70000
         SADD words a b 3
         ZADD scores 1.5 a inf b -inf c 4 5
         HSET hash a 1 b text
         XADD stream 1-1 a 1 b 2
         XADD stream 1-5 a -4000 b {long}
         XADD stream 9-0 other field
         XGROUP CREATE stream readers 0
         XREADGROUP GROUP readers ann COUNT 2 STREAMS stream >
         XGROUP CREATECONSUMER stream readers idle
         XDEL stream 1-1
         XGROUP CREATE empty readers $ MKSTREAM"
    ));
    client.pipeline((1..700).flat_map(|number| {
        [
            format!("RPUSH big-list element-number-{number}"),
            format!("SADD big-set {number} m{number}"),
            format!("ZADD big-scores {} m{number}", number % 7),
            format!("HSET big-hash f{number} {number}"),
            format!("XADD big-stream {number}-1 f{} {number}", number % 3),
        ]
    }));
}

/// Field deadlines, and on Redis its own stream state.
fn fill_newer(client: &mut Client, program: Program) {
    client.script(
        "HPEXPIREAT hash 4102444800007 FIELDS 1 a
         HPEXPIREAT big-hash 4102444800001 FIELDS 2 f1 f2
         HPEXPIREAT big-hash 4102444900000 FIELDS 1 f3",
    );
    if program == Program::Redis {
        client.script(
            "XNACK stream readers FAIL IDS 1 1-5 => 1
             XADD produced IDMP producer token * a 1",
        );
    }
}

fn start(program: Program) -> Server {
    Server::of(program, &["--enable-debug-command", "yes"])
}

/// All that a peer holds. The digest leaves out when things expire, and the state of streams.
fn facts(client: &mut Client) -> Vec<String> {
    let questions = [
        "DEBUG DIGEST",
        "PEXPIRETIME text",
        "HPEXPIRETIME hash FIELDS 2 a b",
        "HPEXPIRETIME big-hash FIELDS 4 f1 f2 f3 f4",
        "XINFO STREAM stream FULL",
        "XINFO STREAM empty FULL",
        "XINFO STREAM produced FULL",
    ];
    let without_layout = |reply: Value| match reply {
        Value::Array(parts) if parts.len() > 6 => show(&Value::Array(parts[6..].to_vec())),
        other => show(&other),
    };
    client
        .pipeline(questions)
        .into_iter()
        .map(without_layout)
        .collect()
}

fn copy_keys(from: &mut Client, to: &mut Client) {
    for key in from.sorted("KEYS *") {
        let deadline = from.int(format!("PEXPIRETIME {key}")).max(0).to_string();
        let dumped = from.call(format!("DUMP {key}"));
        let (deadline, dumped) = (deadline.as_bytes(), dumped.as_bytes().unwrap());
        to.send_args(&[b"RESTORE", key.as_bytes(), deadline, dumped, b"ABSTTL"]);
        to.expect("OK");
    }
}

#[test]
fn payloads_of_either_peer_pass_through_minium_unharmed() {
    for (program, _) in PEERS {
        let (peer_server, server) = (start(program), Server::start());
        let (mut peer, mut minium) = (peer_server.client(), server.client());
        fill_portable(&mut peer);
        if program == Program::Redis {
            fill_newer(&mut peer, program);
        }
        let before = facts(&mut peer);

        copy_keys(&mut peer, &mut minium);
        peer.check("FLUSHALL", "OK");
        copy_keys(&mut minium, &mut peer);
        assert_eq!(facts(&mut peer), before, "{program:?}");
    }
}

#[test]
fn valkey_refuses_a_payload_whose_field_deadlines_it_would_lose() {
    let (peer_server, server) = (start(Program::Valkey), Server::start());
    let (mut valkey, mut minium) = (peer_server.client(), server.client());
    valkey.script("HSET hash a 1\nHPEXPIREAT hash 4102444800007 FIELDS 1 a");
    copy_keys(&mut valkey, &mut minium);
    let dumped = minium.call("DUMP hash");
    valkey.send_args(&[b"RESTORE", &b"copy"[..], b"0", dumped.as_bytes().unwrap()]);
    valkey.expect("ERR DUMP payload version or checksum are wrong");
}

/// Reads the file that `source` saves, and starts `program` on a rewrite of it.
fn rewritten(source: &Server, dialect: Dialect, program: Program) -> Server {
    source.client().check("SAVE", "OK");
    let mut writer = Writer::new(Vec::new(), dialect);
    for record in Reader::new(File::open(source.dir().join("dump.rdb")).unwrap()).unwrap() {
        if let Record::Key { db, entry } = record.unwrap() {
            writer.entry(db, &entry).unwrap();
        }
    }
    let mut target = Server::stopped(program, &["--enable-debug-command", "yes"]);
    fs::write(target.dir().join("dump.rdb"), writer.finish().unwrap()).unwrap();
    target.restart();
    target
}

#[test]
fn each_peer_loads_its_own_dialect_whole() {
    for (program, dialect) in PEERS {
        let source = start(program);
        let mut client = source.client();
        fill_portable(&mut client);
        fill_newer(&mut client, program);
        let target = rewritten(&source, dialect, program);
        assert_eq!(facts(&mut target.client()), facts(&mut client));
    }
}

#[test]
fn both_peers_load_the_portable_dialect_and_skip_the_annex() {
    let source = start(Program::Redis);
    fill_portable(&mut source.client());
    fill_newer(&mut source.client(), Program::Redis);
    for (program, _) in PEERS {
        rewritten(&source, Dialect::Portable, program)
            .client()
            .script(
                "DBSIZE => 17
             HGET hash a => 1
             HTTL hash FIELDS 1 a => [-1]
             XPENDING stream readers => [2, 1-1, 1-5, [[ann, 1], [released, 1]]]
             XAUTOCLAIM stream readers bob 3600000 1-2 JUSTID => [0-0, [1-5], []]",
            );
    }
}
