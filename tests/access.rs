//! Passwords, users and what they may do.

use std::io::Write;

use minium_testkit::{Client, Program, Server};

fn log_in(server: &Server, rules: &str) -> Client {
    server
        .client()
        .check(format!("ACL SETUSER ann reset on >secret {rules}"), "OK");
    let mut client = server.client();
    client.check("AUTH ann secret", "OK");
    client
}

#[test]
fn nothing_runs_before_the_password_is_given() {
    let server = Server::start();
    server.client().check("CONFIG SET requirepass secret", "OK");
    server.client().script(
        "GET k => NOAUTH Authentication required.
         HELLO 3 => NOAUTH HELLO must be called with the client already authenticated...
         AUTH wrong => WRONGPASS invalid username-password pair or user is disabled.
         AUTH secret => OK
         GET k => nil
         RESET => RESET
         GET k => NOAUTH ...
         HELLO 2 AUTH default secret => [server, redis, ...
         ACL WHOAMI => default",
    );

    let mut stranger = server.client();
    stranger.send_raw("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\n");
    stranger.expect("ERR Protocol error: unauthenticated bulk length");
    assert!(stranger.is_closed());
}

#[test]
fn rules_hold_for_commands_transactions_scripts_and_sort_patterns() {
    let server = Server::start();
    log_in(&server, "+@all -flushall ~own:* %R~shared:* %W~drop:* &news").script(
        r#"SET own:1 x => OK
           GET shared:1 => nil
           SET shared:1 x => NOPERM No permissions to access a key
           SET drop:1 x => OK
           SET drop:1 x GET => NOPERM No permissions to access a key
           BITFIELD shared:1 GET u8 0 => [0]
           BITFIELD shared:1 SET u8 0 1 => NOPERM No permissions to access a key
           FLUSHALL => NOPERM User ann has no permissions to run the 'flushall' command
           PUBLISH other x => NOPERM No permissions to access a channel
           PSUBSCRIBE n* => NOPERM No permissions to access a channel
           EVAL "return redis.call('GET', 'other')" 0 => ERR ACL failure in script: No permissions to access a key...
           EVAL "return redis.acl_check_cmd('GET', 'other')" 0 => nil
           SORT own:list GET other:* => ERR GET option of SORT denied due to insufficient ACL permissions.
           MULTI
           GET other => NOPERM ...
           EXEC => EXECABORT ...
           ACL LOG 1 => [[count, 1, reason, key, context, multi, object, other, username, ann, ..."#,
    );
}

#[test]
fn a_command_must_fit_wholly_within_one_selector() {
    let server = Server::start();
    log_in(&server, "+select|1 (+@read ~a*) (+@all ~b*)").script(
        "MGET a1 a2 => [nil, nil]
         MGET a1 b1 => NOPERM No permissions to access a key
         SET b1 x => OK
         SET a1 x => NOPERM No permissions to access a key",
    );
}

#[test]
fn a_change_of_rules_reaches_queued_blocked_and_subscribed_clients() {
    let server = Server::start();
    let mut queued = log_in(&server, "+@all ~* &*");
    let [mut blocked, mut subscribed, mut admin] = [(); 3].map(|()| server.client());
    queued.script("MULTI\nSET k x");
    blocked.check("AUTH ann secret", "OK");
    blocked.send("BLPOP jobs 0");
    subscribed.script("AUTH ann secret\nSUBSCRIBE news");
    admin.await_info("blocked_clients", 1);

    admin.script("ACL SETUSER ann resetkeys resetchannels\nRPUSH jobs job\nLLEN jobs => 1");
    queued.check("EXEC", "[NOPERM ACLs rules changed ...]");
    blocked.expect("NOPERM No permissions to access a key");
    assert!(subscribed.is_closed());

    admin.check("ACL DELUSER ann", "1");
    assert!(queued.is_closed());
}

#[test]
fn users_survive_a_restart_in_the_acl_file_and_a_bad_file_changes_nothing() {
    let mut server = Server::stopped(Program::Minium, &[]);
    let path = server.dir().join("users.acl");
    std::fs::write(&path, "\u{feff}# ours\r\nuser bob on >pw +get ~b*\r\n").unwrap();
    server.set_flags(&["--aclfile", path.to_str().unwrap()]);
    server.restart();
    let mut client = server.client();
    client.script(
        r#"ACL SETUSER ann on >pw +@hash -hdel %R~a* "(+set ~x)"
                     ACL SAVE => OK"#,
    );
    let users = client.show("ACL LIST");

    server.restart();
    let mut client = server.client();
    assert_eq!(client.show("ACL LIST"), users);
    std::fs::write(&path, "user eve on\nuser bad +nonsense\n").unwrap();
    client.check("ACL LOAD", "ERR ...users.acl:2: ...Unknown command...");
    assert_eq!(client.show("ACL LIST"), users);
    assert!(server.start_failure().contains("users.acl:2"));
}

#[test]
fn passwords_reach_neither_the_slow_log_nor_monitors() {
    let server = Server::with(&["--slowlog-log-slower-than", "0"]);
    let (mut monitor, mut client) = (server.client(), server.client());
    monitor.check("MONITOR", "OK");
    client.script(
        "CONFIG SET requirepass hunter2
         CONFIG SET requirepas hunter2 => ERR Unknown option...
         ACL SETUSER ann on >hunter2 +@all
         AUTH hunter2
         HELLO 2 AUTH ann hunter2",
    );
    monitor.expect(r#"..."AUTH" "(redacted)""#);
    monitor.expect(r#"..."HELLO" "2" "AUTH" "(redacted)" "(redacted)""#);
    let slow_log = client.show("SLOWLOG GET");
    assert!(
        slow_log.contains("requirepass") && !slow_log.contains("hunter2"),
        "{slow_log}"
    );
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn an_http_request_is_dropped_before_any_of_it_runs() {
    let server = Server::start();
    for method in ["POST", "SET"] {
        let mut browser = server.client();
        browser.send_raw(format!(
            "{method} /k HTTP/1.1\r\nHost: x\r\n\r\nSET stolen 1\r\n"
        ));
        assert!(browser.is_closed());
    }
    server.client().check("DBSIZE", "0");
}

#[test]
fn a_stranger_cannot_fill_the_server_with_unread_replies() {
    let server = Server::start();
    let mut admin = server.client();
    admin.check("CONFIG SET requirepass secret", "OK");
    let stranger = server.client();
    let requests = "PING\r\n".repeat(10_000);
    while stranger.stream().write_all(requests.as_bytes()).is_ok() {}
    admin.await_info("client_query_buffer_limit_disconnections", 1);
}

#[test]
fn a_transaction_obeys_the_user_that_it_logs_in_as() {
    let server = Server::start();
    log_in(&server, "+@all ~own:*");
    server.client().script(
        "MULTI
         AUTH ann secret
         SET other x
         EXEC => [OK, NOPERM ...]",
    );
}

#[test]
fn a_monitor_is_dropped_when_it_loses_the_right() {
    let server = Server::start();
    let mut monitor = log_in(&server, "+monitor");
    monitor.check("MONITOR", "OK");
    server.client().check("ACL SETUSER ann -monitor", "OK");
    assert!(monitor.is_closed());
}

#[test]
fn broadcasts_name_only_keys_that_the_user_may_read() {
    let server = Server::start();
    let mut cache = log_in(&server, "+@all ~own:*").resp3();
    cache.check("CLIENT TRACKING ON BCAST", "OK");
    server.client().check("MSET other x own:1 x", "OK");
    cache.expect(">[invalidate, [own:1]]");
}

#[test]
fn a_mistyped_password_in_an_acl_file_stays_out_of_the_log() {
    let mut server = Server::stopped(Program::Minium, &["--aclfile", "users.acl"]);
    std::fs::write(server.dir().join("users.acl"), "user ann on hunter2").unwrap();
    let said = server.start_failure();
    assert!(
        said.contains("users.acl:1") && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn features_that_are_absent_are_refused_by_name() {
    Server::start().client().script(
        "DEBUG SLEEP 0 => ERR DEBUG command not allowed...
         CLUSTER INFO => ERR This instance has cluster support disabled
         READONLY => ERR This instance has cluster support disabled
         MODULE LIST => []
         MODULE LOAD x.so => ERR MODULE command not allowed...
         ACL SETUSER ann -debug -module +cluster|info -cluster|reset => OK",
    );
}

#[test]
fn the_keyspace_category_does_not_let_sort_read_values() {
    let server = Server::start();
    server.client().script(
        "RPUSH secrets 1
         ACL SETUSER janitor on nopass ~* +@keyspace
         AUTH janitor any => OK
         EXISTS secrets => 1
         SORT secrets => NOPERM ...
         SORT_RO secrets => NOPERM ...",
    );
}

#[test]
fn a_count_beyond_the_arguments_names_no_keys() {
    let server = Server::start();
    server.client().script(
        "SET secret 1
         COMMAND GETKEYS ZUNION 3 a b => ERR Invalid arguments specified for command
         ACL SETUSER limited on nopass ~mine +@all
         AUTH limited any => OK
         ZUNION 2 mine secret => NOPERM ...
         ZUNION 3 mine secret => ERR syntax error
         ZINTERSTORE mine 3 mine secret => ERR syntax error
         SINTERCARD 3 mine secret => ERR Number of keys can't be greater than number of args
         LMPOP 4 mine secret LEFT => ERR syntax error
         EVAL return 3 mine secret => ERR Number of keys can't be greater than number of args",
    );
}
