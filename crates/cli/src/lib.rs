//! `minium cli`: a terminal client for Minium, Redis and Valkey.

#![forbid(unsafe_code)]

mod connection;
mod editor;
mod format;

use std::ffi::OsString;
use std::io::{self, BufRead, IsTerminal};
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result};
use minium_resp::{Value, split_arguments};

use crate::connection::{Connection, Endpoint};
pub use crate::editor::CommandHelp;
use crate::format::Format;

/// Runs one command, the lines of standard input, or an interactive prompt
#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct Options {
    #[command(flatten)]
    endpoint: Endpoint,
    /// Prints each reply as one line of JSON
    #[arg(long, conflicts_with_all = ["raw", "no_raw"])]
    json: bool,
    /// Prints values as they are, one to a line. This is the default for a pipe
    #[arg(long)]
    raw: bool,
    /// Prints replies as on a terminal
    #[arg(long)]
    no_raw: bool,
    /// Accepted for scripts that were written for `redis-cli`
    #[arg(long, hide = true)]
    no_auth_warning: bool,
    /// Prints help
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    /// A command and its arguments
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// False if the server answered with an error, except at the prompt.
pub fn run(options: Options, commands: Vec<CommandHelp>) -> Result<bool> {
    let format = match &options {
        Options { json: true, .. } => Format::Json,
        Options {
            raw: false, no_raw, ..
        } if *no_raw || io::stdout().is_terminal() => Format::Readable,
        _ => Format::Raw,
    };
    let mut session = Session {
        connection: Connection::open(options.endpoint)?,
        format,
    };
    if !options.command.is_empty() {
        return session.run(
            &options
                .command
                .into_iter()
                .map(OsString::into_vec)
                .collect::<Vec<_>>(),
        );
    }
    if io::stdin().is_terminal() {
        return editor::prompt(&mut session, commands).map(|()| true);
    }

    let mut all_succeeded = true;
    for (number, line) in (1..).zip(io::stdin().lock().split(b'\n')) {
        let line = line?;
        let words = words_of(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line));
        all_succeeded &= session.run(&words.with_context(|| format!("line {number}"))?)?;
    }
    Ok(all_succeeded)
}

fn words_of(line: &[u8]) -> Result<Vec<Vec<u8>>> {
    split_arguments(line).context("a quote is unclosed, or runs into the next word")
}

struct Session {
    connection: Connection,
    format: Format,
}

impl Session {
    /// Sends a command and prints what comes of it. False if that is an error.
    fn run(&mut self, words: &[Vec<u8>]) -> Result<bool> {
        let Some(name) = words.first().map(|name| name.to_ascii_lowercase()) else {
            return Ok(true);
        };
        let format = self.format.for_command(words);
        self.connection.send(words)?;
        let is_about_subscriptions = name.ends_with(b"subscribe");
        let reply = loop {
            match self.connection.read() {
                Ok(push @ Value::Push(_)) if !is_about_subscriptions => format.print(&push)?,
                Err(_) if name == b"shutdown" => return Ok(true),
                reply => break reply?,
            }
        };
        format.print(&reply)?;
        if matches!(reply, Value::Error(_)) {
            return Ok(false);
        }
        if reply.as_bytes() == Some(b"QUEUED") {
            return Ok(true);
        }
        self.connection.note_success(&name, &words[1..]);
        // Each channel is confirmed on its own.
        if name.ends_with(b"unsubscribe") && reply.as_slice().is_some() {
            for _ in 2..words.len() {
                format.print(&self.connection.read()?)?;
            }
        }

        let keeps_listening =
            name == b"monitor" || (is_about_subscriptions && !name.ends_with(b"unsubscribe"));
        if !keeps_listening {
            return Ok(true);
        }
        loop {
            let message = self.connection.read()?;
            format.print(&message)?;
        }
    }
}
