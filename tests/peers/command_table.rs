//! What `COMMAND` says of each command, on which ACL rules and clients rely.

use minium_testkit::{Client, Program, Server, Value, show};

/// The flags that decide where and when a client may send a command.
const COMPARED_FLAGS: [&str; 8] = [
    "write",
    "readonly",
    "denyoom",
    "admin",
    "noscript",
    "blocking",
    "no_auth",
    "movablekeys",
];

/// The arity, flags and ACL categories of a command, if the server has it.
fn traits(client: &mut Client, name: &str) -> Option<Vec<String>> {
    let reply = client.call_args(&["COMMAND", "INFO", name]);
    let [_, arity, flags, _, _, _, categories, ..] = items(&items(&reply)[0]) else {
        return None;
    };
    let flags = items(flags).iter().map(show);
    let mut traits: Vec<_> = flags
        .filter(|flag| COMPARED_FLAGS.contains(&&**flag))
        .chain(items(categories).iter().map(show))
        .chain([show(arity)])
        .collect();
    traits.sort();
    Some(traits)
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        _ => &[],
    }
}

#[test]
fn commands_have_the_arity_flags_and_categories_of_redis() {
    let servers = [Server::start(), Server::of(Program::Redis, &[])];
    let [mut minium, mut redis] = servers.each_ref().map(Server::client);
    let mut compared = 0;
    for name in minium.sorted("COMMAND LIST") {
        if let Some(expected) = traits(&mut redis, &name) {
            assert_eq!(traits(&mut minium, &name), Some(expected), "{name}");
            compared += 1;
        }
    }
    assert!(compared > 300, "only {compared} commands were compared");
}
