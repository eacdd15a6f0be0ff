//! Data folders that pass between Minium and the peers.

use std::fs;
use std::time::{Duration, SystemTime};

use minium_testkit::{Client, Program, Server, Value};

const PEERS: [Program; 2] = [Program::Redis, Program::Valkey];
const LIBRARY: &str = "#!lua name=lib\nredis.register_function('seven', function() return 7 end)";

fn write_first_half(client: &mut Client) {
    client.pipeline([
        "SET text a EX 1000",
        "RPUSH list a b c",
        "HSET hash f v",
        "SADD set 1 2 3 4 5 6",
        "ZADD zset 1 a 2.5 b",
        "XADD stream * f v",
        "XGROUP CREATE stream g 0",
    ]);
    client.call_args(&["FUNCTION", "LOAD", LIBRARY]);
}

fn write_second_half(client: &mut Client) {
    client.pipeline([
        "SPOP set 2",
        "XREADGROUP GROUP g c STREAMS stream >",
        "MULTI",
        "INCRBYFLOAT float 1.5",
        "LPOP list",
        "EXEC",
        "SELECT 3",
        "SET other b",
    ]);
}

fn read(server: &Server) -> Vec<Value> {
    server.client().pipeline([
        "PEXPIRETIME text",
        "LRANGE list 0 -1",
        "HGETALL hash",
        "SORT set",
        "ZRANGE zset 0 -1 WITHSCORES",
        "XRANGE stream - +",
        "XPENDING stream g",
        "GET float",
        "FCALL seven 0",
        "SELECT 3",
        "GET other",
    ])
}

/// Starts `program` on a copy of the folder of `source`, and expects the same data there.
#[track_caller]
fn assert_moves(source: &Server, program: Program) -> Server {
    let mut target = Server::stopped(program, &[]);
    target.copy_files_of(source);
    target.restart();
    assert_eq!(read(&target), read(source));
    target
}

#[test]
fn dumps_move_in_and_out() {
    for peer in PEERS {
        for (from, to) in [(peer, Program::Minium), (Program::Minium, peer)] {
            let source = Server::of(from, &[]);
            write_first_half(&mut source.client());
            write_second_half(&mut source.client());
            source.client().check("SAVE", "OK");
            let mut target = assert_moves(&source, to);
            target.restart();
            assert_eq!(read(&target), read(&source));
        }
    }
}

#[test]
fn a_peer_finds_leased_and_delayed_elements_back_in_their_list() {
    let source = Server::start();
    let mut client = source.client();
    client.script(
        r#"RPUSH q a b c d e f
           QUEUE.TAKE q LEFT 600000 COUNT 2
           QUEUE.TAKE q RIGHT 600000 COUNT 2 DEAD dead AFTER 1
           RPUSH later x
           EVAL "local job = redis.call('QUEUE.TAKE', 'later', 'LEFT', 600000)[1] return redis.call('QUEUE.NACK', 'later', job[1], 'DELAY', 600000)" 0 => 1
           SAVE => OK"#,
    );
    let warning = "list leases, delays and delivery counts (2 keys)";
    assert!(source.log().contains(warning));
    let payload = client.call("DUMP q");

    for peer in PEERS {
        let mut target = Server::stopped(peer, &[]);
        fs::copy(source.dir().join("dump.rdb"), target.dir().join("dump.rdb")).unwrap();
        target.restart();
        let mut client = target.client();
        client.script("LRANGE q 0 -1 => [a, b, c, d, e, f] \n LRANGE later 0 -1 => [x]");
        client.send_args(&[b"RESTORE", &b"r"[..], b"0", payload.as_bytes().unwrap()]);
        client.expect("ERR DUMP payload version or checksum are wrong");
    }
}

#[test]
fn append_only_folders_move_in_and_win_over_an_older_dump() {
    for (peer, preamble) in PEERS
        .into_iter()
        .flat_map(|peer| [(peer, "yes"), (peer, "no")])
    {
        let source = Server::of(
            peer,
            &["--appendonly", "yes", "--aof-use-rdb-preamble", preamble],
        );
        let mut client = source.client();
        client.check("CONFIG SET aof-timestamp-enabled yes", "OK");
        write_first_half(&mut client);
        client.pipeline(["SAVE", "BGREWRITEAOF"]);
        client.await_info("aof_rewrite_in_progress", 0);
        write_second_half(&mut client);

        let mut target = assert_moves(&source, Program::Minium);
        target.client().check("SET later 1", "OK");
        target.restart();
        assert_eq!(read(&target), read(&source));
        target.client().check("GET later", "1");
        for kept in ["appendonlydir.imported-1", "dump.rdb.unread-1"] {
            assert!(target.dir().join(kept).exists(), "{kept}");
        }
    }
}

#[test]
fn a_dump_wins_over_append_only_files_that_were_given_up_before_it() {
    for peer in PEERS {
        let source = Server::of(peer, &["--appendonly", "yes"]);
        let commands = "SET a old\nCONFIG SET appendonly no\nSET a new\nSAVE";
        source.client().script(commands);
        let mut target = Server::stopped(Program::Minium, &[]);
        target.copy_files_of(&source);
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        for entry in fs::read_dir(target.dir().join("appendonlydir")).unwrap() {
            let file = fs::File::open(entry.unwrap().path()).unwrap();
            file.set_modified(yesterday).unwrap();
        }

        for _ in 0..2 {
            target.restart();
            target.client().check("GET a", "new");
        }
        assert!(target.dir().join("appendonlydir.unread-1").exists());
    }
}

#[test]
fn a_recorded_repeat_adds_no_entry_though_its_token_has_lapsed() {
    let add = |id| {
        let words = ["XADD", "s", "IDMP", "p", "token", id, "a", "b"];
        let words = words.map(|word| format!("${}\r\n{word}\r\n", word.len()));
        format!("*{}\r\n{}", words.len(), words.concat())
    };
    let commands = add("1-0") + &add("*");
    let mut server = Server::stopped(Program::Minium, &[]);
    fs::write(server.dir().join("appendonly.aof"), commands).unwrap();
    server.restart();
    server.client().check("XRANGE s - +", "[[1-0, [a, b]]]");
}

#[test]
fn an_old_single_file_may_end_badly_but_not_hold_an_unknown_command() {
    let set = |key: char| format!("*3\r\n$3\r\nSET\r\n$1\r\n{key}\r\n$1\r\n1\r\n");
    let with_ending = |ending: &str| {
        let server = Server::stopped(Program::Minium, &[]);
        fs::write(server.dir().join("appendonly.aof"), set('a') + ending).unwrap();
        server
    };
    let unfinished_block = format!("*1\r\n$5\r\nMULTI\r\n{}", set('b'));
    for ending in ["*3\r\n$3\r\nSE", "\0\0\0\0", &unfinished_block] {
        let mut server = with_ending(ending);
        server.restart();
        server.client().check("KEYS *", "[a]");
        assert!(server.log().contains("Dropped"));
    }
    let message = with_ending("*2\r\n$8\r\nJSON.SET\r\n$3\r\ndoc\r\n").start_failure();
    assert!(
        message.contains("JSON.SET") && message.contains("doc"),
        "{message}"
    );
}
