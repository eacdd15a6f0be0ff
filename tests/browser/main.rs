//! The console in headless Chromium: `cargo test --test browser`.
//!
//! Needs `npm ci`, and a `chromium` on `PATH` or named by `$CHROMIUM`.

use std::process::Command;

use minium_testkit::{Port, Server};

#[test]
fn the_console_works_in_a_browser() {
    let port = Port::reserve();
    let console_port = port.number().to_string();
    let server = Server::with(&["--console", &console_port, "--appendonly", "no"]);
    let spare = Server::with(&["--appendonly", "no"]);
    let status = Command::new("node")
        .args(["--test-force-exit", "tests/browser/console.test.js"])
        .env("REDIS_PORT", server.port().to_string())
        .env("SPARE_PORT", spare.port().to_string())
        .env("CONSOLE_PORT", console_port)
        .status();
    assert!(status.expect("running node").success());
}
