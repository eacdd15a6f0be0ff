//! Listing, pausing, unblocking and dropping clients.

use minium_testkit::{Server, eventually};

#[test]
fn a_client_is_listed_by_name_and_dropped_by_id() {
    let server = Server::start();
    let (mut worker, mut admin) = (server.client(), server.client());
    let id = worker.int("CLIENT ID");
    worker.script("CLIENT SETNAME mailer\nSELECT 3");
    worker.send("BRPOP jobs 0");
    admin.await_info("blocked_clients", 1);
    admin.check(
        format!("CLIENT LIST ID {id}"),
        "...name=mailer ...flags=b db=3 ...cmd=brpop...",
    );

    admin.check(format!("CLIENT UNBLOCK {id} ERROR"), "1");
    worker.expect("UNBLOCKED client unblocked via CLIENT UNBLOCK");
    worker.send("BRPOP jobs 0");
    admin.await_info("blocked_clients", 1);
    admin.script(format!(
        "CLIENT KILL ID {id} => 1\nSELECT 3\nLPUSH jobs job\nLLEN jobs => 1"
    ));
    assert!(worker.is_closed());
}

#[test]
fn a_pause_holds_writes_and_expiry_but_not_reads() {
    let server = Server::start();
    let (mut writer, mut admin) = (server.client(), server.client());
    admin.script("MULTI\nSET brief x PX 1\nCLIENT PAUSE 600000 WRITE\nEXEC => [OK, OK]");
    writer.send("SET k x");
    admin.await_info("blocked_clients", 1);
    eventually(|| admin.call("GET brief").is_null());
    admin.script("GET k => nil\nDBSIZE => 1\nCLIENT UNPAUSE => OK");
    writer.expect("OK");
    admin.await_info("expired_keys", 1);
}

#[test]
fn replies_can_be_skipped_or_turned_off() {
    let server = Server::start();
    let mut client = server.client();
    client
        .send_raw("CLIENT REPLY SKIP\r\nINCR n\r\nINCR n\r\nCLIENT REPLY OFF\r\nINCR n\r\nBAD\r\n");
    client.expect("2");
    client.script("CLIENT REPLY ON => OK\nGET n => 3");
}

#[test]
fn a_reply_that_comes_after_a_wait_is_muted_too() {
    let server = Server::start();
    let mut client = server.client();
    client.send_raw("CLIENT REPLY SKIP\r\nBLPOP list 0.001\r\nINCR n\r\n");
    client.expect("1");
    client.send_raw("CLIENT REPLY OFF\r\nBLPOP list 0.001\r\nSAVE\r\nINCR n\r\n");
    client.script("CLIENT REPLY ON => OK\nGET n => 2");
}

#[test]
fn clients_past_maxclients_are_told_so() {
    let server = Server::start();
    let mut first = server.client();
    first.await_info("connected_clients", 1);
    first.check("CONFIG SET maxclients 1", "OK");
    let mut second = server.client();
    second.expect("ERR max number of clients reached");
    assert!(second.is_closed());
    assert_eq!(first.info_int("rejected_connections"), 1);
}

#[test]
fn an_idle_client_is_dropped_but_a_waiting_one_is_not() {
    let server = Server::start();
    let (mut waiting, mut idle) = (server.client(), server.client());
    waiting.send("BLPOP jobs 0");
    idle.await_info("blocked_clients", 1);
    idle.check("CONFIG SET timeout 1", "OK");
    assert!(idle.is_closed());
    server.client().check("RPUSH jobs job", "1");
    waiting.expect("[jobs, job]");
}
