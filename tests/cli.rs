//! The terminal client.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use minium_testkit::{PATIENCE, Program, Server};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::pty::{self, OpenptFlags};

/// Whether the client succeeded, and all that it printed.
fn cli(arguments: &[&str], input: &str) -> (bool, String) {
    let mut command = Command::new(Program::Minium.path());
    command
        .arg("cli")
        .args(arguments)
        .env_remove("REDISCLI_AUTH");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn an_error_reply_gives_a_failing_exit_status() {
    let server = Server::start();
    let url = server.url();
    assert_eq!(
        cli(&["-u", &url, "INCRBY", "n", "-5"], ""),
        (true, "-5\n".into())
    );
    let (succeeded, said) = cli(&["-u", &url], "LPOP n\r\n\r\nGET n");
    assert!(
        !succeeded && said.starts_with("WRONGTYPE") && said.ends_with("\n-5\n"),
        "{said}"
    );
}

#[test]
fn text_is_readable_but_cannot_steer_the_terminal() {
    let server = Server::start();
    server
        .client()
        .check(r#"RPUSH k 你好 "\x1b[2J\xff\"""#, "2");
    let (_, said) = cli(
        &["-u", &server.url(), "--no-raw", "LRANGE", "k", "0", "-1"],
        "",
    );
    assert_eq!(said, "1) \"你好\"\n2) \"\\x1b[2J\\xff\\\"\"\n");
}

#[test]
fn json_keeps_types_and_bytes() {
    let server = Server::start();
    let input = r#"HSET h name 李 raw "\xff"
                   HGETALL h
                   ZINCRBY z 1.5 m
                   GET missing"#;
    let (_, said) = cli(&["-u", &server.url(), "-3", "--json"], input);
    assert_eq!(
        said,
        "2\n{\"name\":\"李\",\"raw\":{\"bytes\":[255]}}\n1.5\nnull\n"
    );
}

#[test]
fn a_url_gives_the_user_the_password_and_the_database() {
    let server = Server::start();
    server
        .client()
        .script("ACL SETUSER ann on >p@ss ~* +@all\nSELECT 2\nSET k two");
    let url = |password| format!("redis://ann:{password}@127.0.0.1:{}/2", server.port());
    assert_eq!(
        cli(&["-u", &url("p%40ss")], "ACL WHOAMI\nGET k"),
        (true, "ann\ntwo\n".into())
    );
    let (succeeded, said) = cli(&["-u", &url("hunter2"), "PING"], "");
    assert!(
        !succeeded && said.contains("WRONGPASS") && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn reports_are_shown_as_lines_and_values_stay_quoted() {
    let server = Server::start();
    let input = "INFO cluster\nECHO \"# a\\r\\n\"";
    let (_, said) = cli(&["-u", &server.url(), "--no-raw"], input);
    assert_eq!(said, "# Cluster\ncluster_enabled:0\n\"# a\\r\\n\"\n");
}

#[test]
fn an_unknown_flag_is_refused_and_not_sent_as_a_command() {
    let server = Server::with(&["--requirepass", "hunter2"]);
    let port = server.port().to_string();
    let ping = |flag| cli(&["-p", &port, flag, "-a", "hunter2", "ECHO", "--raw"], "");
    assert_eq!(ping("--no-auth-warning"), (true, "--raw\n".into()));
    let (succeeded, said) = ping("--csv");
    assert!(
        !succeeded && said.contains("unexpected argument '--csv'") && !said.contains("hunter2"),
        "{said}"
    );
}

#[test]
fn a_queued_subscription_is_not_listened_to() {
    let server = Server::start();
    let said = cli(&["-u", &server.url()], "MULTI\nSUBSCRIBE c\nDISCARD");
    assert_eq!(said, (true, "OK\nQUEUED\nOK\n".into()));
}

#[test]
fn a_reader_that_has_left_ends_it_quietly() {
    let server = Server::start();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Command::new(Program::Minium.path())
        .args(["cli", "-u", &server.url(), "PING"])
        .stdout(writer)
        .output();
    assert_eq!(String::from_utf8(output.unwrap().stderr).unwrap(), "");
}

/// The client's prompt, on a terminal of its own.
struct Prompt {
    terminal: File,
    client: Child,
}

impl Prompt {
    fn open(server: &Server, home: &Path) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let terminal = pty::openpt(flags).unwrap();
        pty::unlockpt(&terminal).unwrap();
        let far_end = || pty::ioctl_tiocgptpeer(&terminal, flags).unwrap();
        let client = Command::new(Program::Minium.path())
            .args(["cli", "-u", &server.url()])
            .env_clear()
            .envs([("HOME", home), ("TERM", Path::new("xterm"))])
            .stdin(far_end())
            .stdout(far_end())
            .stderr(far_end())
            .spawn()
            .unwrap();
        let terminal = terminal.into();
        let mut prompt = Self { terminal, client };
        prompt.press("", "> ");
        prompt
    }

    /// Types some keys, and reads until the text shows.
    #[track_caller]
    fn press(&mut self, keys: &str, awaited: &str) {
        self.terminal.write_all(keys.as_bytes()).unwrap();
        let (patience, mut shown) = (PATIENCE.try_into().unwrap(), Vec::new());
        while !shown.ends_with(awaited.as_bytes()) {
            let mut ends = [PollFd::new(&self.terminal, PollFlags::IN)];
            let is_ready = poll(&mut ends, Some(&patience)).unwrap() > 0;
            assert!(is_ready, "no {awaited:?} in {}", shown.escape_ascii());
            let mut byte = [0];
            self.terminal.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
    }

    /// Like `press`, and then waits for the next prompt.
    #[track_caller]
    fn run(&mut self, keys: &str, awaited: &str) {
        self.press(&format!("{keys}\r"), awaited);
        self.press("", "> ");
    }

    fn quit(mut self) {
        self.press("\x04", "");
        assert!(self.client.wait().unwrap().success());
    }
}

#[test]
fn the_prompt_completes_hints_and_remembers_all_but_passwords() {
    let (server, home) = (Server::start(), tempfile::tempdir().unwrap());
    let mut prompt = Prompt::open(&server, home.path());
    prompt.run("help nonsense", "No command starts with");
    prompt.run("AUTH nobody hunter2", "(error) WRONGPASS");
    prompt.press("hincrbyf\t", "key field increment");
    prompt.run(" h 价 1.5", "\"1.5\"");
    prompt.quit();

    let history = fs::read_to_string(home.path().join(".minium_history")).unwrap();
    assert!(!history.contains("hunter2"), "{history}");
    let mut prompt = Prompt::open(&server, home.path());
    let up_arrow = "\x1b[A";
    prompt.run(up_arrow, "\"3\"");
    prompt.quit();
}
