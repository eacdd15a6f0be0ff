//! The terminal client.

use std::io::Write;
use std::process::{Command, Stdio};

use minium_testkit::{Program, Server};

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
