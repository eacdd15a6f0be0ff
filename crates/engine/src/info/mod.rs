//! `INFO`: the server's state, in the sections and fields that monitoring tools parse.

mod commands;
mod sections;

use std::fmt::{Display, Write};

use minium_commands::prelude::*;

use crate::executor::Call;

/// The text of an `INFO` reply.
#[derive(Default)]
pub(crate) struct Report(String);

impl Report {
    pub(crate) fn field(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").expect("a string takes any text");
    }

    pub(crate) fn flag(&mut self, name: &str, value: bool) {
        self.field(name, u8::from(value));
    }
}

type Section = fn(&mut Call, &mut Report);

/// Each section's title, whether plain `INFO` shows it, and its writer.
const SECTIONS: &[(&str, bool, Section)] = &[
    ("Server", true, sections::server),
    ("Clients", true, sections::clients),
    ("Memory", true, crate::memory::report_memory),
    ("Persistence", true, crate::persistence::report),
    ("Stats", true, sections::stats),
    ("Replication", true, crate::replication::report),
    ("CPU", true, sections::cpu),
    ("Modules", true, |_, _| {}),
    ("Commandstats", false, commands::commandstats),
    ("Errorstats", true, commands::errorstats),
    ("Latencystats", false, commands::latencystats),
    ("Cluster", true, sections::cluster),
    ("Keyspace", true, sections::keyspace),
];

/// Reports the server's state and statistics.
#[command(server, arity = -1, loading, stale, token, acl = dangerous, syntax = "[section ...]")]
fn info(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let asked = args.rest();
    let asks_for = |name: &str| {
        asked
            .clone()
            .any(|word| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    let all = asks_for("all") || asks_for("everything");
    let defaults = asked.len() == 0 || asks_for("default");

    let mut report = Report::default();
    for &(title, by_default, write) in SECTIONS {
        if all || (defaults && by_default) || asks_for(title) {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            report.0 += &format!("{gap}# {title}\r\n");
            write(call, &mut report);
        }
    }
    reply.text(report.0);
    Ok(())
}
