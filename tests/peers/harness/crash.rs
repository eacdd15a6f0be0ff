//! What a server holds, and whether `kill -9` changes that.

use std::collections::BTreeMap;

use minium_testkit::{Client, Server, Value, show, show_bytes};

use super::DATABASES;
use super::rule::sorted;

/// What `XINFO` tells that the log does not record.
const UNRECORDED: [&str; 5] = [
    "radix-tree-keys",
    "radix-tree-nodes",
    "seen-time",
    "active-time",
    "iids-duplicates",
];

/// All that can be read of each key, by database and name.
type Contents = BTreeMap<(u8, String), Value>;

/// Kills and restarts a server in which nothing is about to expire.
pub fn assert_survives_a_crash(server: &mut Server, seed: u64) {
    // Reading a list ends its due leases, which can change a list that was read before it.
    let mut before = contents(server);
    while std::mem::replace(&mut before, contents(server)) != before {}

    server.restart();
    let after = contents(server);
    for key in before.keys().chain(after.keys()) {
        let [before, after] = [&before, &after].map(|all| all.get(key).map(show));
        assert_eq!(before, after, "with SEED={seed}, a crash changed {key:?}");
    }
    assert!(!server.log().contains("ERROR"), "with SEED={seed}");
}

/// Compares two Minium servers in more than the peers could be asked.
pub fn assert_is_copy(replica: &Server, primary: &Server) {
    let expected = contents(primary);
    replica.catch_up_with(primary);
    assert_eq!(contents(replica), expected);
}

fn contents(server: &Server) -> Contents {
    let (mut client, mut contents) = (server.client(), Contents::new());
    for database in 0..DATABASES {
        client.check(format!("SELECT {database}"), "OK");
        let keys = client.call("KEYS *");
        for key in strings(&keys) {
            contents.insert((database, show_bytes(key)), describe(&mut client, key));
        }
    }
    contents
}

fn describe(client: &mut Client, key: &[u8]) -> Value {
    let mut parts = vec![client.call_args(&[&b"PEXPIRETIME"[..], key])];
    match show(&client.call_args(&[&b"TYPE"[..], key])).as_str() {
        "hash" => {
            let fields = sorted(client.call_args(&[&b"HKEYS"[..], key]), 1);
            parts.push(deadlines(
                client,
                [b"HPEXPIRETIME", key, b"FIELDS"],
                &fields,
            ));
            parts.push(sorted(client.call_args(&[&b"HGETALL"[..], key]), 2));
        }
        "set" => {
            let members = sorted(client.call_args(&[&b"SMEMBERS"[..], key]), 1);
            parts.push(deadlines(
                client,
                [b"SPEXPIRETIME", key, b"MEMBERS"],
                &members,
            ));
            parts.push(members);
        }
        "zset" => {
            let command: [&[u8]; _] = [b"ZRANGE", key, b"0", b"-1", b"WITHSCORES"];
            let members = client.call_args(&command[..4]);
            parts.push(deadlines(
                client,
                [b"ZPEXPIRETIME", key, b"MEMBERS"],
                &members,
            ));
            // As in Redis, a set that is packed on loading loses the sign of zero.
            let scored = client.call_args(&command);
            let unsigned = strings(&scored).into_iter().map(|text| match text {
                b"-0" => Value::Bulk(b"0".into()),
                _ => Value::Bulk(text.into()),
            });
            parts.extend(unsigned);
        }
        "stream" => {
            let command: [&[u8]; _] = [b"XINFO", b"STREAM", key, b"FULL", b"COUNT", b"0"];
            let mut info = client.call_args(&command);
            blank_unrecorded(&mut info);
            parts.push(info);
        }
        // Equal strings and equal lists give equal bytes.
        _ => parts.push(client.call_args(&[&b"DUMP"[..], key])),
    }
    Value::Array(parts)
}

fn deadlines(client: &mut Client, head: [&[u8]; 3], members: &Value) -> Value {
    let members = strings(members);
    let count = members.len().to_string();
    client.call_args(&[&head[..], &[count.as_bytes()], &members].concat())
}

fn strings(reply: &Value) -> Vec<&[u8]> {
    let all = reply.as_slice().expect("a list");
    all.iter().filter_map(Value::as_bytes).collect()
}

fn blank_unrecorded(reply: &mut Value) {
    let Value::Array(all) = reply else { return };
    let mut is_unrecorded = false;
    for value in all {
        if is_unrecorded {
            *value = Value::Int(0);
        }
        blank_unrecorded(value);
        is_unrecorded = UNRECORDED
            .iter()
            .any(|name| value.as_bytes() == Some(name.as_bytes()));
    }
}
