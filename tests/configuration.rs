//! Configuration files, and the server as a process.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use minium_testkit::{PATIENCE, Program, Server, eventually};

/// A server that has not started, and its configuration file.
fn configured(text: impl AsRef<[u8]>) -> (Server, PathBuf) {
    let mut server = Server::stopped(Program::Minium, &[]);
    let path = server.dir().join("minium.conf");
    fs::write(&path, text).unwrap();
    server.set_flags(&[path.to_str().unwrap()]);
    (server, path)
}

#[test]
fn a_file_reads_as_people_save_it() {
    let (mut server, path) = configured("");
    let folder = server.dir().join("conf.d");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("a.conf"), "timeout 70").unwrap();
    fs::write(folder.join("a.conf.old"), "nonsense").unwrap();
    let text = format!(
        "\u{feff}# it's ours\r\n\r\n  MaxClients\t50\r\nsave 900 1\r\nsave 60 100\r\nhz 20\r\n\
         proto-max-bulk-len 2MB\r\nnotify-keyspace-events \"Ex\"\r\ninclude '{}/*.conf'\r\nslowlog-max-len 5",
        folder.display()
    );
    fs::write(&path, text).unwrap();
    server.set_flags(&[path.to_str().unwrap(), "--slowlog-max-len", "7"]);
    server.restart();
    server.client().script(
        "CONFIG GET MaxClients => [MaxClients, 50]
         CONFIG GET save => [save, 900 1 60 100]
         CONFIG GET proto-max-bulk-len => [proto-max-bulk-len, 2097152]
         CONFIG GET notify-keyspace-events => [notify-keyspace-events, xE]
         CONFIG GET timeout => [timeout, 70]
         CONFIG GET slowlog-max-len => [slowlog-max-len, 7]
         CONFIG SET hz 30",
    );
    assert_eq!(server.log().matches("have no effect: hz").count(), 1);
}

#[test]
fn a_flag_can_include_a_file() {
    let (mut server, path) = configured("timeout 70");
    server.set_flags(&["--include", path.to_str().unwrap()]);
    server.restart();
    server.client().check("CONFIG GET timeout", "[timeout, 70]");
}

#[test]
fn a_bad_line_stops_start_up_with_its_place_and_a_suggestion() {
    for (text, expected) in [
        (
            &b"\nrequirepas x"[..],
            r#"minium.conf:2: unknown setting "requirepas"; did you mean "requirepass"?"#,
        ),
        (
            b"rename-command FLUSHALL ''",
            "minium.conf:1: rename-command: not supported. Deny the command",
        ),
        (
            b"cluster-enabled yes",
            "minium.conf:1: cluster-enabled: not supported",
        ),
        (
            b"timeout soon",
            "minium.conf:1: timeout: argument couldn't be parsed into an integer",
        ),
        (
            b"requirepass secret # ours",
            "minium.conf:1: requirepass: it takes one value",
        ),
        (b"requirepass \"x", "minium.conf:1: a quote is unclosed"),
        (b"\xff\xfep\0o\0", "it is UTF-16"),
    ] {
        let said = configured(text).0.start_failure();
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn a_rewritten_file_keeps_its_comments_and_restores_the_settings_and_users() {
    let (mut server, path) = configured("# ours\ntimeout 100\nsave 1 1\nsave 2 2\n");
    server.restart();
    server.client().script(
        r#"CONFIG SET timeout 200 maxclients 40 save ""
           ACL SETUSER ann on >pw "~it's:*" +get
           CONFIG REWRITE => OK
           CONFIG REWRITE => OK"#,
    );
    assert!(
        fs::read_to_string(path)
            .unwrap()
            .starts_with("# ours\ntimeout 200\nsave \"\"\n")
    );
    server.restart();
    server.client().script(
        r#"CONFIG GET maxclients save => [maxclients, 40, save, ""]
           AUTH ann pw => OK
           GET "it's:1" => nil"#,
    );
}

#[test]
fn a_failed_change_of_several_settings_changes_none() {
    Server::start().client().script(
        "CONFIG SET timeout 5 maxclients x => ERR CONFIG SET failed (possibly related to argument 'maxclients')...
         CONFIG GET timeout => [timeout, 0]
         CONFIG SET dir / => ERR ...can't set immutable config
         CONFIG SET dbfilename x => ERR ...can't set immutable config",
    );
}

#[test]
fn the_log_file_and_the_pid_file_are_written_and_systemd_is_told() {
    let server = Server::stopped(
        Program::Minium,
        &["--logfile", "server.log", "--pidfile", "pid"],
    );
    let file = |name| server.dir().join(name);
    let systemd = UnixDatagram::bind(file("notify")).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut child = server
        .command()
        .env("NOTIFY_SOCKET", file("notify"))
        .spawn()
        .unwrap();

    let mut message = [0; 64];
    let received = systemd.recv(&mut message);
    let pid = fs::read_to_string(file("pid"));
    server.client().send("SHUTDOWN");
    assert!(child.wait().unwrap().success());
    assert_eq!(&message[..received.unwrap()], b"READY=1\n");
    assert_eq!(pid.unwrap(), format!("{}\n", child.id()));
    assert!(!file("pid").exists());
    assert!(
        fs::read_to_string(file("server.log"))
            .unwrap()
            .contains("listens on")
    );
}

#[test]
fn a_daemon_serves_after_its_parent_has_returned() {
    let server = Server::stopped(Program::Minium, &["--daemonize", "yes", "--pidfile", "pid"]);
    assert!(server.command().status().unwrap().success());
    let pid_file = server.dir().join("pid");
    eventually(|| pid_file.exists());
    let mut client = server.client();
    client.await_info("loading", 0);
    client.send("SHUTDOWN");
    eventually(|| !pid_file.exists());
}

#[test]
fn a_rewritten_file_overrides_the_files_that_it_includes() {
    let (mut server, path) = configured("");
    let included = server.dir().join("base.conf");
    fs::write(&included, "timeout 70\nsave 1 1\n").unwrap();
    fs::write(path, format!("include '{}'", included.display())).unwrap();
    server.restart();
    server
        .client()
        .script("CONFIG SET timeout 0 save \"5 5\"\nCONFIG REWRITE");
    server.restart();
    server
        .client()
        .check("CONFIG GET save timeout", "[save, 5 5, timeout, 0]");
}

#[test]
fn the_log_level_changes_while_the_server_runs() {
    let server = Server::with(&["--loglevel", "warning"]);
    server.client().script(
        r#"EVAL "redis.log(redis.LOG_NOTICE, 'unheard')" 0
           CONFIG SET loglevel notice
           EVAL "redis.log(redis.LOG_NOTICE, 'announced')" 0"#,
    );
    let log = server.log();
    assert!(
        log.contains("announced") && !log.contains("unheard"),
        "{log}"
    );
}
