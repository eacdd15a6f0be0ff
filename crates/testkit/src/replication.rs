//! Pairing servers, and comparing all that they hold.

use std::collections::BTreeMap;

use crate::{Client, Server, Value, eventually, show, show_bytes};

/// Tests keep to the first few databases.
const DATABASES: u8 = 4;

impl Server {
    /// Makes this a replica of `primary`, and waits until it has caught up.
    #[track_caller]
    pub fn follow(&self, primary: &Self) {
        // A peer would otherwise wait five seconds for more replicas.
        let no_delay = "CONFIG SET repl-diskless-sync-delay 0";
        primary.client().check(no_delay, "OK");
        let command = format!("REPLICAOF 127.0.0.1 {}", primary.port());
        self.client().check(command, "OK");
        self.catch_up_with(primary);
    }

    /// Waits until this replica has all that `primary` has now.
    #[track_caller]
    pub fn catch_up_with(&self, primary: &Self) {
        let (mut own, mut theirs) = (self.client(), primary.client());
        let offset = theirs.info_int("master_repl_offset");
        eventually(|| {
            assert_ne!(own.try_info("master_link_halted").as_deref(), Some("1"));
            own.info("master_link_status") == "up"
                && own.info("master_replid") == theirs.info("master_replid")
                && own.info_int("slave_repl_offset") >= offset
        });
    }

    /// Waits for this replica to catch up, and asserts that it holds the same as `primary`.
    #[track_caller]
    pub fn assert_copy_of(&self, primary: &Self) {
        // What expires between two readings is in only one of them.
        let (expected, found) = loop {
            let before = primary.contents();
            self.catch_up_with(primary);
            let found = self.contents();
            if found == before || primary.contents() == before {
                break (before, found);
            }
        };
        for key in expected.keys().chain(found.keys()) {
            assert_eq!(found.get(key), expected.get(key), "{key} on the replica");
        }
    }

    /// Every key with its value and deadlines, in a form that all three programs agree on.
    #[track_caller]
    pub fn contents(&self) -> BTreeMap<String, Vec<String>> {
        let (mut client, mut contents) = (self.client(), BTreeMap::new());
        for db in 0..DATABASES {
            client.check(format!("SELECT {db}"), "OK");
            for key in strings(&client.call("KEYS *")) {
                let name = format!("key {} of database {db}", show_bytes(&key));
                contents.insert(name, describe(&mut client, &key));
            }
        }
        contents
    }
}

#[track_caller]
fn strings(reply: &Value) -> Vec<Vec<u8>> {
    let all = reply.as_slice();
    let all = all.unwrap_or_else(|| panic!("expected an array, got {}", show(reply)));
    let bytes = |value: &Value| value.as_bytes().expect("a string").to_vec();
    all.iter().map(bytes).collect()
}

fn describe(client: &mut Client, key: &[u8]) -> Vec<String> {
    let mut call = |name: &str, options: &str, subject: &[&[u8]]| {
        let mut command: Vec<_> = name.split(' ').map(str::as_bytes).collect();
        command.push(key);
        command.extend(options.split_whitespace().map(str::as_bytes));
        client.call_args(&[&command, subject].concat())
    };
    let kind = show(&call("TYPE", "", &[]));
    let mut facts = vec![kind.clone(), show(&call("PEXPIRETIME", "", &[]))];
    match kind.as_str() {
        "list" => facts.push(show(&call("LRANGE", "0 -1", &[]))),
        "zset" => facts.push(show(&call("ZRANGE", "0 -1 WITHSCORES", &[]))),
        "set" => facts.extend(
            strings(&call("SMEMBERS", "", &[]))
                .iter()
                .map(|it| show_bytes(it)),
        ),
        "hash" => {
            for field in strings(&call("HKEYS", "", &[])) {
                let value = show(&call("HGET", "", &[&field]));
                let deadline = show(&call("HPEXPIRETIME", "FIELDS 1", &[&field]));
                facts.push(format!("{} {value} {deadline}", show_bytes(&field)));
            }
        }
        "stream" => {
            facts.push(show(&call("XRANGE", "- +", &[])));
            let groups = call("XINFO GROUPS", "", &[]);
            for group in groups.as_slice().unwrap_or_default() {
                // Its name, consumers, pending entries and last id.
                let group = &group.as_slice().expect("a group")[..8];
                let name = group[1].as_bytes().expect("a name");
                let pending = call("XPENDING", "", &[name, b"-", b"+", b"1000000"]);
                facts.push(show(&Value::Array(group.to_vec())));
                for entry in pending.as_slice().unwrap_or_default() {
                    let [id, consumer, _idle, deliveries] = entry.as_slice().expect("an entry")
                    else {
                        panic!("an odd pending entry: {}", show(entry));
                    };
                    facts.push([&group[1], id, consumer, deliveries].map(show).join(" "));
                }
            }
        }
        _ => facts.push(show(&call("GET", "", &[]))),
    }
    facts[2..].sort();
    facts
}
