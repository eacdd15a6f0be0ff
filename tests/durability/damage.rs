//! Files and folders that are not as they should be, and `minium check`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use minium_testkit::{Program, Server};

use crate::{
    LOG_ONLY, MEMORY_ONLY, SNAPSHOTS_ONLY, assert_mentions, check, compact, file_ending, files,
    name_of,
};

/// A stopped server whose log has three writes.
fn three_writes(flags: &[&str]) -> Server {
    let mut server = Server::with(flags);
    server.client().script(
        "SET a first  => OK
         SET b second => OK
         SET c third  => OK",
    );
    server.stop();
    server
}

fn flip_within(path: &Path, text: &str) {
    let mut bytes = fs::read(path).unwrap();
    let position = bytes
        .windows(text.len())
        .position(|window| window == text.as_bytes());
    bytes[position.unwrap()] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Expects a start and a check to fail alike, and to change nothing.
#[track_caller]
fn assert_refused(server: &mut Server, parts: &[&str]) {
    let before = files(server);
    assert_mentions(&server.start_failure(), parts);
    let (passed, findings) = check(server, &[]);
    assert!(!passed);
    assert_mentions(&findings, parts);
    assert!(files(server) == before);
}

#[test]
fn a_torn_or_zeroed_tail_is_dropped_and_reported() {
    for tail in [vec![0; 5000], b"*3\r\n$3\r\nSET".to_vec()] {
        let mut server = three_writes(LOG_ONLY);
        let log = file_ending(&server, ".log");
        fs::write(&log, [fs::read(&log).unwrap(), tail.clone()].concat()).unwrap();

        let report = format!("torn tail of {} bytes", tail.len());
        let (passed, findings) = check(&server, &[]);
        assert!(passed);
        assert_mentions(&findings, &[&report]);
        server.restart();
        assert_mentions(&server.log(), &[&report, &name_of(&log)]);
        server
            .client()
            .check("MGET a b c", "[first, second, third]");
    }
}

#[test]
fn a_flipped_byte_in_the_log_stops_the_start_until_it_is_repaired() {
    let mut server = three_writes(LOG_ONLY);
    let log = file_ending(&server, ".log");
    flip_within(&log, "second");
    let original = fs::read(&log).unwrap();
    assert_refused(
        &mut server,
        &[&name_of(&log), "at offset", "minium check --repair"],
    );

    assert!(check(&server, &["--repair"]).0);
    assert_eq!(
        fs::read(file_ending(&server, ".log.damaged-1")).unwrap(),
        original
    );
    server.restart();
    server.client().check("KEYS *", "[a]");
}

#[test]
fn a_missing_file_is_named() {
    for ending in [".log", ".snapshot", ".manifest"] {
        let mut server = three_writes(LOG_ONLY);
        let file = file_ending(&server, ending);
        fs::remove_file(&file).unwrap();
        assert_refused(&mut server, &[&name_of(&file), "is missing"]);
        assert!(check(&server, &["--repair"]).0);
        server.restart();
    }
}

#[test]
fn repair_of_a_damaged_snapshot_or_manifest_falls_back_on_the_dump() {
    for (ending, text) in [(".snapshot", "second"), (".manifest", "log")] {
        let mut server = three_writes(&[]);
        server.restart();
        compact(&mut server.client());
        server.stop();
        let file = file_ending(&server, ending);
        flip_within(&file, text);
        assert_refused(&mut server, &[&name_of(&file), "damaged"]);

        assert!(check(&server, &["--repair"]).0);
        server.restart();
        server
            .client()
            .check("MGET a b c", "[first, second, third]");
    }
}

#[test]
fn a_damaged_dump_stops_the_start() {
    let mut server = three_writes(SNAPSHOTS_ONLY);
    flip_within(&server.dir().join("dump.rdb"), "second");
    assert_refused(&mut server, &["dump.rdb", "checksum"]);
}

#[test]
fn a_backup_beside_a_log_stops_the_start_until_one_is_chosen() {
    let mut server = three_writes(&[]);
    let dump = server.dir().join("dump.rdb");
    let backup = fs::read(&dump).unwrap();
    server.restart();
    server.client().script(
        "SET d later => OK
         SAVE        => OK",
    );
    // The save at shutdown must leave it alone too.
    fs::write(&dump, &backup).unwrap();
    server.stop();
    assert_eq!(fs::read(&dump).unwrap(), backup);
    assert_refused(
        &mut server,
        &["dump.rdb does not belong", "To start from", "To keep"],
    );

    for name in files(&server)
        .keys()
        .filter(|name| name.starts_with("minium"))
    {
        fs::remove_file(server.dir().join(name)).unwrap();
    }
    server.restart();
    server.client().check("DBSIZE", "3");
}

#[test]
fn a_folder_in_use_is_refused() {
    let server = Server::start();
    let dir = server.dir().to_str().unwrap();
    for flags in [&[], MEMORY_ONLY] {
        let mut second = Server::stopped(Program::Minium, &[&["--dir", dir], flags].concat());
        assert_mentions(
            &second.start_failure(),
            &[dir, "another Minium", "user", "--dir"],
        );
    }
    assert_mentions(&check(&server, &["--repair"]).1, &["another Minium"]);
}

#[test]
fn a_folder_that_cannot_be_written_is_refused() {
    // No permission stops the superuser, but a file in the way does.
    let obstacle = tempfile::NamedTempFile::new().unwrap();
    let dir = obstacle.path().join("data");
    let dir = dir.to_str().unwrap();
    let message = Server::stopped(Program::Minium, &["--dir", dir]).start_failure();
    assert_mentions(&message, &[dir, "cannot be written", "user", "chown"]);
}

#[test]
fn data_in_a_database_that_is_gone_stops_the_start() {
    for is_compacted in [false, true] {
        let mut server = Server::start();
        server.client().pipeline(["SELECT 9", "SET a 1"]);
        if is_compacted {
            compact(&mut server.client());
        }
        server.set_flags(&["--databases", "2"]);
        assert_mentions(&server.start_failure(), &["--databases"]);
    }
}

#[test]
fn files_are_private_and_check_finds_them_sound() {
    let server = three_writes(&[]);
    for name in files(&server).keys() {
        let mode = server
            .dir()
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode();
        assert_eq!(mode & 0o777, 0o600, "{name}");
    }
    let (passed, findings) = check(&server, &[]);
    assert!(passed);
    assert_mentions(
        &findings,
        &["shut down cleanly", "dump.rdb: sound", "3 keys"],
    );
}
