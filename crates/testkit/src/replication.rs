//! Pairing servers, and comparing all that they hold.

use std::collections::BTreeMap;

use minium_resp::encode_command;

use crate::{Client, Server, Value, eventually, show, show_bytes};

/// Tests keep to the first few databases.
const DATABASES: u8 = 4;

type Fields = BTreeMap<String, String>;
type Command = Vec<Vec<u8>>;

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
        let offset = |fields: &Fields| fields["master_repl_offset"].parse::<u64>().unwrap();
        let goal = offset(&replication_info(&mut theirs));
        eventually(|| {
            let own = replication_info(&mut own);
            let is_halted = own.get("master_link_halted").is_some_and(|it| it == "1");
            assert!(!is_halted, "{}", own["master_link_error"]);
            own.get("master_link_status").is_some_and(|it| it == "up")
                && own["master_replid"] == replication_info(&mut theirs)["master_replid"]
                && offset(&own) >= goal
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
            let keys = strings(&client.call("KEYS *"));
            let kinds = ask(
                &mut client,
                keys.iter().map(|key| [command("TYPE", key, "")]),
            );
            let kinds: Vec<_> = kinds.iter().map(|replies| show(&replies[0])).collect();
            let typed = || keys.iter().zip(&kinds);
            let values = ask(
                &mut client,
                typed().map(|(key, kind)| value_commands(key, kind)),
            );
            let details = (typed().zip(&values))
                .map(|((key, kind), value)| detail_commands(key, kind, &value[1]));
            let details = ask(&mut client, details);

            for (((key, kind), value), details) in typed().zip(&values).zip(details) {
                let name = format!("key {} of database {db}", show_bytes(key));
                let mut facts = describe(kind, &value[1], &details);
                facts.sort();
                facts.extend([kind.clone(), show(&value[0])]);
                contents.insert(name, facts);
            }
        }
        contents
    }
}

#[track_caller]
fn replication_info(client: &mut Client) -> Fields {
    let info = client.text("INFO replication");
    let fields = info.lines().filter_map(|line| line.split_once(':'));
    fields
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// Sends all groups of commands before it reads any reply.
fn ask(
    client: &mut Client,
    groups: impl Iterator<Item: IntoIterator<Item = Command>>,
) -> Vec<Vec<Value>> {
    let mut bytes = Vec::new();
    let mut encode = |command: Command| encode_command(&mut bytes, &command);
    let counts: Vec<_> = groups
        .map(|group| group.into_iter().map(&mut encode).count())
        .collect();
    client.send_raw(bytes);
    let read = |count| (0..count).map(|_| client.read()).collect();
    counts.into_iter().map(read).collect()
}

fn command(name: &str, key: &[u8], options: &str) -> Command {
    let words = |text: &str| text.split_whitespace().map(Vec::from).collect::<Command>();
    [words(name), vec![key.to_vec()], words(options)].concat()
}

/// They read a key's deadline, and then its value or the parts that this has.
fn value_commands(key: &[u8], kind: &str) -> [Command; 2] {
    let (name, options) = match kind {
        "list" => ("LRANGE", "0 -1"),
        "zset" => ("ZRANGE", "0 -1 WITHSCORES"),
        "set" => ("SMEMBERS", ""),
        "hash" => ("HGETALL", ""),
        "stream" => ("XINFO GROUPS", ""),
        _ => ("GET", ""),
    };
    [command("PEXPIRETIME", key, ""), command(name, key, options)]
}

/// They read each field's deadline, or each group's pending entries and then the stream.
fn detail_commands(key: &[u8], kind: &str, value: &Value) -> Vec<Command> {
    let parts = value.as_slice().unwrap_or_default().iter();
    let with = |mut command: Command, position, word: &Value| {
        command.insert(position, word.as_bytes().expect("a name").to_vec());
        command
    };
    match kind {
        "hash" => (parts.step_by(2))
            .map(|field| with(command("HPEXPIRETIME", key, "FIELDS 1"), 4, field))
            .collect(),
        "stream" => parts
            .map(|group| {
                with(
                    command("XPENDING", key, "- + 1000000"),
                    2,
                    &elements(group)[1],
                )
            })
            .chain([command("XRANGE", key, "- +")])
            .collect(),
        _ => Vec::new(),
    }
}

/// Facts about a value, in any order.
fn describe(kind: &str, value: &Value, details: &[Value]) -> Vec<String> {
    let parts = value.as_slice().unwrap_or_default();
    let line = |values: &[Value]| values.iter().map(show).collect::<Vec<_>>().join(" ");
    match kind {
        "set" => parts.iter().map(show).collect(),
        "hash" => (parts.chunks(2).zip(details))
            .map(|(field, deadline)| format!("{} {}", line(field), show(deadline)))
            .collect(),
        "stream" => {
            let mut facts = Vec::from_iter(details.last().map(show));
            for (group, pending) in parts.iter().zip(details) {
                // Its name and last id. The peers do not pass on a consumer that has read nothing.
                let group = line(&[1, 7].map(|field| elements(group)[field].clone()));
                let entries = elements(pending).iter().map(elements);
                facts.extend(
                    entries.map(|it| format!("{group} {} {}", line(&it[..2]), show(&it[3]))),
                );
                facts.push(group);
            }
            facts
        }
        _ => vec![show(value)],
    }
}

#[track_caller]
fn elements(reply: &Value) -> &[Value] {
    let all = reply.as_slice();
    all.unwrap_or_else(|| panic!("expected an array, got {}", show(reply)))
}

#[track_caller]
fn strings(reply: &Value) -> Vec<Vec<u8>> {
    let bytes = |value: &Value| value.as_bytes().expect("a string").to_vec();
    elements(reply).iter().map(bytes).collect()
}
