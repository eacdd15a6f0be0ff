//! `EVAL` and `SCRIPT`.

use std::sync::Arc;

use minium_commands::Word;
use minium_commands::prelude::*;
use minium_lua::Sha;

use super::busy::Kind;
use super::cache::Script;
use super::run::{Access, Run};
use super::{Compiled, is_flush_mode, memory_limit};
use crate::executor::Call;

const NO_SCRIPT: Error = Error::Fixed("NOSCRIPT No matching script. Please use EVAL.");

/// Runs a Lua script.
#[command(scripting, arity = -3, noscript, stale, skip_monitor, no_mandatory_keys, may_replicate,
    token, keys = update(2).counted(), syntax = "script numkeys [key ...] [arg ...]")]
fn eval(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    run_source(call, args, reply, Access::ReadWrite)
}

/// Runs a Lua script that may not write.
#[command(scripting, arity = -3, readonly, noscript, stale, skip_monitor, no_mandatory_keys,
    token, keys = read(2).counted(), syntax = "script numkeys [key ...] [arg ...]")]
fn eval_ro(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    run_source(call, args, reply, Access::ReadOnly)
}

/// Runs a cached script.
#[command(scripting, arity = -3, noscript, stale, skip_monitor, no_mandatory_keys, may_replicate,
    token, keys = update(2).counted(), syntax = "sha1 numkeys [key ...] [arg ...]")]
fn evalsha(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    run_cached(call, args, reply, Access::ReadWrite)
}

/// Runs a cached script that may not write.
#[command(scripting, arity = -3, readonly, noscript, stale, skip_monitor, no_mandatory_keys,
    token, keys = read(2).counted(), syntax = "sha1 numkeys [key ...] [arg ...]")]
fn evalsha_ro(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    run_cached(call, args, reply, Access::ReadOnly)
}

fn run_source(call: &mut Call, args: &mut Args, reply: &mut Reply, access: Access) -> Result {
    let source = args.parse()?;
    let run = Run::parse(Kind::Script, access, args)?;
    with_compiled(call, |call, compiled| {
        let (index, is_new) = compile_source(call, compiled, source)?;
        if is_new {
            let (script, _) = &compiled.scripts[index];
            let evicted = call.server().scripting.cache.lock().add(script);
            call.executor.stats.evicted_scripts.add(evicted);
        }
        run_compiled(call, compiled, index, run, reply)
    })
}

fn run_cached(call: &mut Call, args: &mut Args, reply: &mut Reply, access: Access) -> Result {
    let sha = parse_sha(args.parse()?).ok_or(NO_SCRIPT)?;
    let run = Run::parse(Kind::Script, access, args)?;
    with_compiled(call, |call, compiled| {
        let index = match compiled.find_sha(&sha) {
            Some(index) => index,
            None => {
                let script = cached(call, &sha).ok_or(NO_SCRIPT)?;
                compiled.compile(script, memory_limit(call))?
            }
        };
        run_compiled(call, compiled, index, run, reply)
    })
}

#[inline]
fn run_compiled(
    call: &mut Call,
    compiled: &mut Compiled,
    index: usize,
    run: Run,
    reply: &mut Reply,
) -> Result {
    let (script, function) = &compiled.scripts[index];
    script.touch();
    let vm = &mut compiled.vm;
    run.execute(call, vm, function, &script.sha, script.flags, reply)
}

/// Lends out the worker's Lua state, which is made on first use.
#[inline]
fn with_compiled<T>(call: &mut Call, work: impl FnOnce(&mut Call, &mut Compiled) -> T) -> T {
    let mut compiled = call.executor.compiled.take().unwrap_or_default();
    let result = work(call, &mut compiled);
    let heap_bytes = compiled.vm.memory_used() as u64;
    call.executor.stats.lua_heap_bytes.set(heap_bytes);
    call.executor.compiled = Some(compiled);
    result
}

/// The script's index in `compiled`, and whether the caller has yet to cache it.
#[inline]
fn compile_source(
    call: &mut Call,
    compiled: &mut Compiled,
    source: &[u8],
) -> Result<(usize, bool)> {
    if let Some(index) = compiled.find_source(source) {
        return Ok((index, false));
    }
    let script = Script::new(source)?;
    let known = cached(call, &script.sha);
    let is_new = known.is_none();
    let script = known.unwrap_or_else(|| Arc::new(script));
    Ok((compiled.compile(script, memory_limit(call))?, is_new))
}

fn cached(call: &Call, sha: &Sha) -> Option<Arc<Script>> {
    call.server().scripting.cache.lock().get(sha)
}

#[inline]
pub(super) fn parse_sha(text: &[u8]) -> Option<Sha> {
    let mut sha = Sha::try_from(text).ok()?;
    sha.make_ascii_lowercase();
    Some(sha)
}

/// Caches a script until `SCRIPT FLUSH`, restarts included, and returns its SHA-1.
#[command(
    scripting,
    name = "script|load",
    arity = 3,
    noscript,
    stale,
    may_replicate,
    token,
    syntax = "script"
)]
fn load(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let source = args.parse()?;
    let script = with_compiled(call, |call, compiled| -> Result<_> {
        let (index, _) = compile_source(call, compiled, source)?;
        Ok(Arc::clone(&compiled.scripts[index].0))
    })?;
    reply.bulk(script.sha);
    // The log stands still during a pause, so then only the next snapshot keeps the script.
    if call.server().scripting.cache.lock().pin(script) && call.executor.pause.is_none() {
        call.executor.txn.mark_changed();
    }
    Ok(())
}

/// Tells which scripts are cached.
#[command(scripting, name = "script|exists", arity = -3, noscript, token,
    syntax = "sha1 [sha1 ...]")]
fn exists(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    reply.array(args.len());
    for sha in args.rest().map(parse_sha) {
        reply.flag(sha.and_then(|sha| cached(call, &sha)).is_some());
    }
    Ok(())
}

/// Returns the text of a cached script.
#[command(
    scripting,
    name = "script|show",
    arity = 3,
    noscript,
    stale,
    token,
    syntax = "sha1"
)]
fn show(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let script = parse_sha(args.parse()?).and_then(|sha| cached(call, &sha));
    reply.bulk(&script.ok_or(NO_SCRIPT)?.source);
    Ok(())
}

/// Forgets all cached scripts.
#[command(scripting, name = "script|flush", arity = -2, noscript, may_replicate, token,
    syntax = "[ASYNC|SYNC]")]
fn flush(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if !is_flush_mode(args) {
        return Err(Error::Fixed(
            "ERR SCRIPT FLUSH only support SYNC|ASYNC option",
        ));
    }
    if call.server().scripting.cache.lock().flush() {
        call.executor.txn.mark_changed();
    }
    call.executor.compiled = None;
    call.executor.stats.lua_heap_bytes.set(0);
    reply.ok();
    Ok(())
}

/// Ends a script that has overrun `busy-reply-threshold` and has not written.
#[command(scripting, name = "script|kill", arity = 2, noscript, allow_busy)]
fn kill(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    super::busy::kill(call, Kind::Script, reply)
}

/// Accepts only `NO`, as there is no debugger.
#[command(scripting, name = "script|debug", arity = 3, noscript, syntax = "NO")]
fn debug(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    match &*args.parse::<Word>()? {
        b"NO" => reply.ok(),
        b"YES" | b"SYNC" => return Err(Error::Fixed("ERR Minium has no Lua debugger")),
        _ => return Err(Error::Fixed("ERR Use SCRIPT DEBUG YES/SYNC/NO")),
    }
    Ok(())
}
