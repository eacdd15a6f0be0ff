//! What survives a restart, and what happens when the disk or its files go wrong.

mod crashes;
mod damage;
#[cfg(target_os = "linux")]
mod full_disk;
mod leases;
mod modes;
mod snapshots;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use minium_testkit::{Client, Program, Server};

const MEMORY_ONLY: &[&str] = &["--appendonly", "no", "--save", ""];
const SNAPSHOTS_ONLY: &[&str] = &["--appendonly", "no"];
const LOG_ONLY: &[&str] = &["--save", ""];

fn fill(client: &mut Client, keys: usize) {
    for start in (0..keys).step_by(1000) {
        let pairs = (start..keys.min(start + 1000)).map(|n| format!(" key:{n} value:{n}"));
        client.check(format!("MSET{}", pairs.collect::<String>()), "OK");
    }
}

fn compact(client: &mut Client) {
    client.check("BGREWRITEAOF", "Background append only file rewriting ...");
    client.await_info("aof_rewrite_in_progress", 0);
    assert_eq!(client.info("aof_last_bgrewrite_status"), "ok");
}

/// Every file in the server's folder, by name.
fn files(server: &Server) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(server.dir())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .filter_map(|path| Some((name_of(&path), fs::read(&path).ok()?)))
        .collect()
}

/// The largest file whose name ends so.
fn file_ending(server: &Server, ending: &str) -> PathBuf {
    let found = files(server)
        .into_iter()
        .filter(|(name, _)| name.ends_with(ending));
    let (name, _) = found.max_by_key(|(_, bytes)| bytes.len()).expect(ending);
    server.dir().join(name)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap().to_str().unwrap().into()
}

/// Runs `minium check`, and returns whether it passed and what it said.
fn check(server: &Server, flags: &[&str]) -> (bool, String) {
    let mut command = Command::new(Program::Minium.path());
    let output = command
        .arg("check")
        .args(flags)
        .arg(server.dir())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}
