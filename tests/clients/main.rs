//! Stock client libraries against Minium with default settings: `cargo test --test clients`.
//!
//! Needs the peers, `npm ci`, PHP with phpredis, and a `python3` that has `requirements.txt` installed.
//! Each program finds its server in `$REDIS_PORT`, and may print [`CRASH`] to have it killed with
//! SIGKILL and started again.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use minium_testkit::{Port, Program, Server, eventually};

const CRASH: &str = "kill -9 the server";

/// A program that does not outlive its test.
struct Running(Child);

impl Running {
    fn start(server: &Server, command_line: &str) -> Self {
        let mut words = command_line.split(' ');
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).stdout(Stdio::piped());
        command.env("REDIS_PORT", server.port().to_string());
        Self(command.spawn().expect(command_line))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Runs a program to success, and returns the lines that it printed.
fn run(server: &mut Server, command_line: &str) -> Vec<String> {
    let mut program = Running::start(server, command_line);
    let output = BufReader::new(program.0.stdout.take().unwrap());
    let mut lines = Vec::new();
    for line in output.lines().map(Result::unwrap) {
        println!("{line}");
        if line.ends_with(CRASH) {
            server.restart();
        }
        lines.push(line);
    }
    assert!(program.0.wait().unwrap().success(), "{command_line} failed");
    lines
}

fn passes_node_tests(name: &str) {
    let command_line = format!("node --test-force-exit tests/clients/{name}.test.js");
    run(&mut Server::start(), &command_line);
}

fn passes_python_tests(name: &str) {
    let command_line = format!("python3 -m pytest -q -p no:cacheprovider tests/clients/{name}.py");
    run(&mut Server::start(), &command_line);
}

#[test]
fn bullmq_works() {
    passes_node_tests("bullmq");
}

#[test]
fn bull_works() {
    passes_node_tests("bull");
}

#[test]
fn bee_queue_works() {
    passes_node_tests("bee-queue");
}

#[test]
fn ioredis_works() {
    passes_node_tests("ioredis");
}

#[test]
fn redis_py_works() {
    passes_python_tests("test_redis_py");
}

#[test]
fn celery_works() {
    passes_python_tests("test_celery");
}

fn sentinel_fails_over(peer: Program) {
    let ports = [(); 6].map(|()| Port::reserve());
    let numbers = ports.each_ref().map(|port| port.number().to_string());
    let status = Command::new("python3")
        .args(["-m", "pytest", "-q", "-p", "no:cacheprovider"])
        .arg("tests/clients/test_sentinel.py")
        .env("PORTS", numbers.join(" "))
        .env("MINIUM", Program::Minium.path())
        .env("SENTINEL", peer.companion("sentinel"))
        .status();
    assert!(status.unwrap().success());
}

#[test]
fn redis_sentinel_fails_over() {
    sentinel_fails_over(Program::Redis);
}

#[test]
fn valkey_sentinel_fails_over() {
    sentinel_fails_over(Program::Valkey);
}

#[test]
fn the_node_examples_finish_their_jobs() {
    let mut server = Server::start();
    let mut example = |name| run(&mut server, &format!("node examples/queues/{name}.js"));
    assert_eq!(example("bullmq"), ["sent to ada on attempt 2"]);
    assert_eq!(example("bull"), ["reminded ada"]);
    assert_eq!(example("bee-queue"), ["2 + 3 = 5"]);
}

#[test]
fn workers_in_three_languages_acknowledge_retry_and_bury_jobs() {
    for (interpreter, extension) in [("php", "php"), ("node", "js"), ("python3", "py")] {
        let mut server = Server::start();
        let worker = format!("{interpreter} examples/queues/leases.{extension}");
        let expected = [
            "sent to ada@example.com",
            "attempt 1: no such address: nobody",
            "attempt 2: no such address: nobody",
            "sent to lin@example.com",
        ];
        assert_eq!(run(&mut server, &worker), expected);
        let mut client = server.client();
        client.script("BRPOP mail:dead 0 => [mail:dead, nobody] \n EXISTS mail => 0");
    }
}

#[test]
fn what_a_php_handler_queues_reaches_its_worker_even_after_a_crash() {
    let mut server = Server::start();
    let web_port = Port::reserve();
    let address = format!("127.0.0.1:{}", web_port.number());
    let _web_server = Running::start(
        &server,
        &format!("php -q -S {address} examples/queues/web_handler.php"),
    );
    eventually(|| TcpStream::connect(&address).is_ok());

    for (waiting, name) in (1..).zip(["ada", "%E5%BC%A0%E4%B8%89", "lin"]) {
        let mut browser = TcpStream::connect(&address).unwrap();
        write!(browser, "GET /?to={name} HTTP/1.0\r\n\r\n").unwrap();
        let mut page = String::new();
        browser.read_to_string(&mut page).unwrap();
        assert!(
            page.ends_with(&format!("queued, {waiting} waiting\n")),
            "{page}"
        );
        server.restart();
    }

    let worker = "php examples/queues/cron_worker.php";
    assert_eq!(
        run(&mut server, worker),
        ["sent to ada", "sent to 张三", "sent to lin"]
    );
    assert!(run(&mut server, worker).is_empty());
}
