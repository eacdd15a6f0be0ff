//! Deleting a namespace.

use minium_testkit::{Client, Server};

fn fill(client: &mut Client, prefix: &str, keys: usize) {
    let pairs: String = (0..keys).map(|n| format!(" {prefix}{n} v")).collect();
    client.check(format!("MSET{pairs}"), "OK");
}

#[test]
fn it_deletes_the_keys_that_match_by_name_and_type() {
    Server::start().client().script(
        "
        MSET a:1 x a:2 y b:1 z
        RPUSH a:list x
        UNLINKMATCH a:* TYPE tree => ERR unknown type name 'tree'
        UNLINKMATCH a:* TYPE      => ERR syntax error
        UNLINKMATCH a:* NOW       => ERR syntax error
        UNLINKMATCH a:* TYPE LIST => 1
        UNLINKMATCH a:*           => 2
        UNLINKMATCH a:*           => 0
        KEYS *                    => [b:1]
        ",
    );
}

#[test]
fn many_steps_give_one_reply_and_survive_a_crash() {
    let mut server = Server::start();
    let mut client = server.client();
    for prefix in ["a:", "b:", "c:"] {
        fill(&mut client, prefix, 1500);
    }
    client.send_raw("UNLINKMATCH a:*\r\nDBSIZE\r\n");
    client.expect("1500");
    client.expect("3000");
    client.script("MULTI \n UNLINKMATCH b:* \n DBSIZE \n EXEC => [1500, 1500]");

    server.restart();
    server.client().script("DBSIZE => 1500 \n GET c:7 => v");
}

#[test]
fn it_passes_clients_that_wait_and_ends_the_wait_of_a_group_reader() {
    let server = Server::start();
    let (mut client, mut reader) = (server.client(), server.client());
    fill(&mut client, "a:", 3000);
    client.check("XGROUP CREATE a:stream g $ MKSTREAM", "OK");
    let sources = (0..50).map(|number| format!("BLMOVE list:{number} other LEFT LEFT 0"));
    let _movers: Vec<_> = sources
        .map(|command| {
            let mut mover = server.client();
            mover.send(command);
            mover
        })
        .collect();
    reader.send("XREADGROUP GROUP g c BLOCK 0 STREAMS a:stream >");
    client.await_info("blocked_clients", 51);

    client.check("UNLINKMATCH a:*", "3001");
    reader.expect("NOGROUP ...");
}

#[test]
fn it_spares_the_keys_that_the_user_may_not_write() {
    let mut server = Server::start();
    server.client().script(
        "
        MSET mine:1 x shown:1 y hidden:1 z
        ACL SETUSER tenant on nopass +@all ~mine:* %R~shown:*
        AUTH tenant any => OK
        UNLINKMATCH *   => 1
        ",
    );
    server.restart();
    assert_eq!(server.client().sorted("KEYS *"), ["hidden:1", "shown:1"]);
}
