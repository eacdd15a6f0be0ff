//! Lua scripts and functions.
//!
//! They run under the token, so one at a time. Each worker compiles scripts into a Lua state of
//! its own. Functions share one state, because a library's variables last from call to call.

mod busy;
mod cache;
mod compiled;
mod eval;
mod function_commands;
mod libraries;
mod run;

use std::sync::Arc;

use minium_commands::prelude::*;
use minium_keyspace::Expiry;
use minium_lua::{Failure, ScriptHeader, Versions, Vm};
use minium_resp::Argv;
use parking_lot::Mutex;

use self::busy::Overrun;
use self::cache::Cache;
pub(crate) use self::compiled::Compiled;
use self::libraries::Libraries;
pub(crate) use self::run::ScriptState;
use crate::executor::Call;
use crate::info::Report;
use crate::table::Command;
use crate::{REDIS_VERSION, VALKEY_VERSION};

#[derive(Default)]
pub(crate) struct Scripting {
    cache: Mutex<Cache>,
    libraries: Libraries,
    pub(crate) overrun: Overrun,
}

/// The sources that a snapshot keeps.
pub(crate) struct SavedCode {
    pub(crate) scripts: Vec<Arc<[u8]>>,
    pub(crate) libraries: Vec<Arc<[u8]>>,
}

impl Scripting {
    /// Whether a scripting command can run during a pause of writes, as it will record nothing.
    pub(crate) fn runs_without_effects(&self, command: &Command, argv: Argv) -> bool {
        let code = argv.get(1).unwrap_or_default();
        let flags = match command.spec.name {
            "script|load" => return true,
            "eval" => ScriptHeader::parse(code)
                .ok()
                .and_then(|header| header.flags),
            "evalsha" => eval::parse_sha(code).and_then(|sha| self.cache.lock().get(&sha)?.flags),
            "fcall" => (self.libraries.find_function(code))
                .map(|(library, place)| library.exports[place].flags),
            _ => None,
        };
        flags.is_some_and(|flags| flags.contains(minium_lua::Flags::NO_WRITES))
    }

    pub(crate) fn saved_code(&self) -> SavedCode {
        let libraries = self.libraries.all().into_iter();
        SavedCode {
            scripts: self.cache.lock().pinned_sources(),
            libraries: libraries
                .map(|library| Arc::clone(&library.source))
                .collect(),
        }
    }
}

pub(crate) fn report_memory(call: &mut Call, report: &mut Report) {
    let scripting = &call.server().scripting;
    let (scripts, script_bytes) = scripting.cache.lock().size();
    let (libraries, functions) = scripting.libraries.counts();
    let all_libraries = scripting.libraries.all();
    let library_bytes: usize = all_libraries
        .iter()
        .map(|library| library.source.len())
        .sum();
    let eval_heap = call.server().total(|stats| stats.lua_heap_bytes.get());
    report.size("used_memory_lua", eval_heap as usize);
    report.field("used_memory_vm_eval", eval_heap);
    report.field("used_memory_scripts_eval", script_bytes);
    report.field("used_memory_functions", library_bytes);
    report.size("used_memory_scripts", script_bytes + library_bytes);
    report.field("number_of_cached_scripts", scripts);
    report.field("number_of_functions", functions);
    report.field("number_of_libraries", libraries);
}

/// What compiling and loading code may take. Code that was once accepted must be recovered,
/// though the limit is lower now.
fn memory_limit(call: &Call) -> usize {
    match call.executor.txn.policy.expiry {
        Expiry::Ignore => usize::MAX,
        _ => call.executor.settings.script_memory_limit.get(),
    }
}

fn new_vm() -> Vm {
    Vm::new(Versions {
        redis: REDIS_VERSION,
        valkey: VALKEY_VERSION,
    })
}

/// A whole error reply from the Lua crate.
fn refusal(message: impl Into<Vec<u8>>) -> Error {
    Error::Composed(message.into().into())
}

fn failed(failure: Failure) -> Error {
    refusal(failure.message)
}

/// Reads the mode of a `FLUSH`. Either way there is little to free, so it is freed at once.
fn is_flush_mode(args: &mut Args) -> bool {
    let _ = args.keyword("SYNC") || args.keyword("ASYNC");
    args.is_empty()
}
