//! `FCALL` and `FUNCTION`.

use minium_commands::prelude::*;
use minium_lua::{Export, LibraryHeader};
use minium_rdb::{Fault, payload};
use minium_text::glob;

use super::busy::Kind;
use super::libraries::Policy;
use super::run::{Access, Run};
use super::{is_flush_mode, refusal};
use crate::executor::Call;

const ENGINE: &str = "LUA";

/// Calls a function.
#[command(scripting, arity = -3, noscript, stale, skip_monitor, no_mandatory_keys, may_replicate,
    token, keys = update(2).counted(), syntax = "function numkeys [key ...] [arg ...]")]
fn fcall(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    call_function(call, args, reply, Access::ReadWrite)
}

/// Calls a function that has the `no-writes` flag.
#[command(scripting, arity = -3, readonly, noscript, stale, skip_monitor, no_mandatory_keys,
    token, keys = read(2).counted(), syntax = "function numkeys [key ...] [arg ...]")]
fn fcall_ro(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    call_function(call, args, reply, Access::ReadOnly)
}

fn call_function(call: &mut Call, args: &mut Args, reply: &mut Reply, access: Access) -> Result {
    let libraries = &call.server().scripting.libraries;
    let (library, place) = libraries
        .find_function(args.parse()?)
        .ok_or(Error::Fixed("ERR Function not found"))?;
    let run = Run::parse(Kind::Function, access, args)?;
    let Export {
        name,
        flags,
        function,
        ..
    } = &library.exports[place];
    let vm = &mut libraries.vm();
    run.execute(call, vm, function, name, Some(*flags), reply)
}

fn install(call: &mut Call, sources: &[impl AsRef<[u8]>], policy: Policy) -> Result {
    let libraries = &call.server().scripting.libraries;
    libraries.install(sources, policy, super::memory_limit(call))?;
    call.executor.txn.mark_changed();
    Ok(())
}

/// Loads a library of functions, and returns its name.
#[command(scripting, name = "function|load", arity = -3, write, denyoom, noscript, token,
    syntax = "[REPLACE] code")]
fn load(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let mut policy = Policy::Append;
    while args.len() > 1 {
        if !args.keyword("REPLACE") {
            let option = args.parse()?;
            return Err(Error::concat(&[b"ERR Unknown option given: ", option]));
        }
        policy = Policy::Replace;
    }
    let source = args.parse()?;
    let name = LibraryHeader::parse(source).map_err(refusal)?.name;
    if policy == Policy::Append && call.server().scripting.libraries.contains(&name) {
        return Err(Error::message(format_args!(
            "Library '{name}' already exists"
        )));
    }
    install(call, &[source], policy)?;
    reply.bulk(name);
    Ok(())
}

/// Deletes a library and its functions.
#[command(
    scripting,
    name = "function|delete",
    arity = 3,
    write,
    noscript,
    token,
    syntax = "library"
)]
fn delete_library(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let name = String::from_utf8_lossy(args.parse()?);
    if !call.server().scripting.libraries.delete(&name) {
        return Err(Error::Fixed("ERR Library not found"));
    }
    call.executor.txn.mark_changed();
    reply.ok();
    Ok(())
}

/// Deletes all libraries.
#[command(scripting, name = "function|flush", arity = -2, write, noscript, token,
    syntax = "[ASYNC|SYNC]")]
fn flush(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if args.len() > 1 {
        return Err(args.bad_subcommand_syntax());
    }
    if !is_flush_mode(args) {
        return Err(Error::Fixed(
            "ERR FUNCTION FLUSH only supports SYNC|ASYNC option",
        ));
    }
    call.server().scripting.libraries.flush();
    call.executor.txn.mark_changed();
    reply.ok();
    Ok(())
}

/// Describes the libraries and their functions.
#[command(scripting, name = "function|list", arity = -2, noscript, token,
    syntax = "[LIBRARYNAME pattern] [WITHCODE]")]
fn list(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (mut with_code, mut pattern) = (false, None::<&[u8]>);
    while let Some(option) = args.option() {
        match &*option {
            b"WITHCODE" if !with_code => with_code = true,
            b"LIBRARYNAME" if pattern.is_none() => {
                let missing = Error::Fixed("ERR library name argument was not given");
                pattern = Some(args.optional()?.ok_or(missing)?);
            }
            _ => return Err(Error::concat(&[b"ERR Unknown argument ", option.original])),
        }
    }

    let mut libraries = call.server().scripting.libraries.all();
    if let Some(pattern) = pattern.map(<[u8]>::to_ascii_lowercase) {
        libraries.retain(|library| glob::matches(&pattern, library.name.to_lowercase().as_bytes()));
    }
    reply.array(libraries.len());
    for library in libraries {
        reply.map(3 + usize::from(with_code));
        reply.field("library_name").bulk(&library.name);
        reply.field("engine").bulk(ENGINE);
        reply.field("functions").array(library.exports.len());
        for export in &library.exports {
            reply.map(3);
            reply.field("name").bulk(&export.name);
            (reply.field("description")).bulk_or_null(export.description.as_ref());
            reply.field("flags").set(export.flags.names().count());
            export.flags.names().for_each(|flag| reply.status(flag));
        }
        if with_code {
            reply.field("library_code").bulk(&library.source);
        }
    }
    Ok(())
}

/// Returns all libraries as a payload for `FUNCTION RESTORE`.
#[command(scripting, name = "function|dump", arity = 2, noscript, token)]
fn dump(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let libraries = call.server().scripting.libraries.all();
    let sources = libraries.iter().map(|library| &*library.source);
    reply.bulk(payload::dump_functions(sources));
    Ok(())
}

/// Loads the libraries in a payload from `FUNCTION DUMP`.
#[command(scripting, name = "function|restore", arity = -3, write, denyoom, noscript, token,
    syntax = "payload [FLUSH|APPEND|REPLACE]")]
fn restore(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if args.len() > 2 {
        return Err(args.bad_subcommand_syntax());
    }
    let dumped = args.parse()?;
    let policy = match args.option().as_deref() {
        None | Some(b"APPEND") => Policy::Append,
        Some(b"REPLACE") => Policy::Replace,
        Some(b"FLUSH") => Policy::Flush,
        Some(_) => {
            return Err(Error::Fixed(
                "ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.",
            ));
        }
    };
    let sources = payload::restore_functions(dumped).map_err(|fault| {
        Error::Fixed(match fault {
            Fault::UnknownKind(_) => "ERR given type is not a function",
            _ => "ERR DUMP payload version or checksum are wrong",
        })
    })?;
    install(call, &sources, policy)?;
    reply.ok();
    Ok(())
}

/// Ends a function that has overrun `busy-reply-threshold` and has not written.
#[command(scripting, name = "function|kill", arity = 2, noscript, allow_busy)]
fn kill(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    super::busy::kill(call, Kind::Function, reply)
}

/// Counts the libraries, and names the function that has overrun, if any.
#[command(scripting, name = "function|stats", arity = 2, noscript, allow_busy)]
fn stats(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let scripting = &call.server().scripting;
    match &*scripting.overrun.culprit.lock() {
        Some(culprit) if culprit.kind == Kind::Script => return Err(culprit.kind.busy()),
        Some(culprit) => {
            reply.map(2);
            reply.field("running_script").map(3);
            reply.field("name").bulk(&culprit.name);
            reply.field("command").bulks(culprit.command.argv().iter());
            let millis = culprit.started.elapsed().as_millis();
            reply.field("duration_ms").int(millis as i64);
        }
        None => {
            reply.map(2);
            reply.field("running_script").null();
        }
    }
    let (libraries, functions) = scripting.libraries.counts();
    reply.field("engines").map(1);
    reply.field(ENGINE).map(2);
    reply.field("libraries_count").count(libraries);
    reply.field("functions_count").count(functions);
    Ok(())
}
