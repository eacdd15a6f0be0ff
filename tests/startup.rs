//! Flags, the banner, and the ways to stop.

use std::net::TcpListener;
use std::process::Command;

use minium_testkit::{Program, Server, Signal, eventually};

fn output_of(flag: &str) -> String {
    let output = Command::new(Program::Minium.path())
        .arg(flag)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(flags: &[&str], naming: &str) {
    let message = Server::stopped(Program::Minium, flags).start_failure();
    assert_eq!(message.lines().count(), 1, "{message}");
    assert!(message.contains(naming), "{message}");
}

#[test]
fn help_lists_the_settings_and_version_names_the_release() {
    let help = output_of("--help");
    for flag in [
        "port",
        "bind",
        "dir",
        "databases",
        "appendonly",
        "save",
        "threads",
    ] {
        assert!(
            help.contains(&format!("--{flag} ")),
            "no --{flag} in\n{help}"
        );
    }
    assert!(output_of("--version").contains(env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_banner_names_the_address_and_the_driver() {
    let server = Server::with(&["--io-driver", "mio"]);
    let address = format!("127.0.0.1:{}", server.port());
    eventually(|| server.log().contains(&address) && server.log().contains("mio"));
}

#[test]
fn flags_become_settings() {
    let server = Server::with(&["--databases", "2", "--appendonly", "no", "--save", ""]);
    let mut client = server.client();
    client.script(
        r#"CONFIG GET databases  => [databases, 2]
         CONFIG GET appendonly   => [appendonly, no]
         CONFIG GET save         => [save, ""]
         SELECT 1                => OK
         SELECT 2                => ERR DB index is out of range"#,
    );
    assert_eq!(client.info("minium_version"), env!("CARGO_PKG_VERSION"));
    assert_eq!(client.info_int("tcp_port"), i64::from(server.port()));
}

#[test]
fn a_bad_flag_is_refused_in_one_line() {
    assert_refused(&["--no-such-setting", "1"], "no-such-setting");
    assert_refused(&["--port", "70000"], "port");
    assert_refused(&["--databases", "0"], "databases");
    assert_refused(&["--appendonly", "maybe"], "appendonly");
    assert_refused(&["--io-driver", "pigeon"], "io-driver");
}

#[test]
fn a_busy_port_is_refused_in_one_line() {
    let other_program = TcpListener::bind("127.0.0.1:0").unwrap();
    let other_minium = Server::start();
    for port in [
        other_program.local_addr().unwrap().port(),
        other_minium.port(),
    ] {
        assert_refused(&["--port", &port.to_string()], &port.to_string());
    }
}

#[test]
fn sigterm_and_ctrl_c_stop_it_cleanly_even_with_clients_waiting() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = Server::start();
        let mut waiter = server.client();
        waiter.send("BLPOP nothing 0");
        server.client().await_info("blocked_clients", 1);

        server.signal(signal);
        assert!(server.wait().success());
        assert!(waiter.is_closed());
    }
}

#[test]
fn shutdown_stops_it_cleanly_without_a_reply() {
    let mut server = Server::start();
    let mut client = server.client();
    client.check("SHUTDOWN SOON", "ERR syntax error");
    client.send("SHUTDOWN");
    assert!(client.is_closed());
    assert!(server.wait().success());
}
