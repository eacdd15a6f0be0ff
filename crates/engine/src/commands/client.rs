//! `CLIENT`: what a connection says about itself.

use minium_commands::Word;
use minium_commands::prelude::*;

use crate::client::Replies;
use crate::executor::Call;

/// Returns the connection's id.
#[command(connection, name = "client|id", arity = 2, noscript, loading, stale)]
fn id(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.int(call.client.handle.id as i64);
    Ok(())
}

/// Returns the connection's name.
#[command(
    connection,
    name = "client|getname",
    arity = 2,
    noscript,
    loading,
    stale
)]
fn getname(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let name = &call.client.handle.profile.lock().name;
    reply.bulk_or_null((!name.is_empty()).then_some(name));
    Ok(())
}

/// Names the connection.
#[command(
    connection,
    name = "client|setname",
    arity = 3,
    noscript,
    loading,
    stale,
    syntax = "name"
)]
fn setname(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    call.client.handle.profile.lock().name = client_name(args.parse()?)?;
    reply.ok();
    Ok(())
}

/// Names the client's library or its version.
#[command(
    connection,
    name = "client|setinfo",
    arity = 4,
    noscript,
    loading,
    stale,
    syntax = "LIB-NAME name|LIB-VER version"
)]
fn setinfo(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (attribute, value) = args.parse::<(Word, &[u8])>()?;
    let mut profile = call.client.handle.profile.lock();
    let field = match &*attribute {
        b"LIB-NAME" => &mut profile.library_name,
        b"LIB-VER" => &mut profile.library_version,
        _ => {
            return Err(Error::concat(&[
                b"ERR Unrecognized option '",
                attribute.original,
                b"'",
            ]));
        }
    };
    *field = label(attribute.original, value)?;
    reply.ok();
    Ok(())
}

/// Says what the client can handle. No reply of Minium's depends on that.
#[command(connection, name = "client|capa", arity = -3, noscript, loading, stale,
    syntax = "capability [capability ...]")]
fn capa(_: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.ok();
    Ok(())
}

pub(super) fn client_name(value: &[u8]) -> Result<String> {
    label(b"Client names", value)
}

/// Labels appear in `CLIENT LIST`, whose fields are separated by spaces.
fn label(what: &[u8], value: &[u8]) -> Result<String> {
    if !value.iter().all(u8::is_ascii_graphic) {
        return Err(Error::concat(&[
            b"ERR ",
            what,
            b" cannot contain spaces, newlines or special characters.",
        ]));
    }
    Ok(String::from_utf8_lossy(value).into_owned())
}

/// Turns replies on or off, or skips the next one.
#[command(
    connection,
    name = "client|reply",
    arity = 3,
    noscript,
    loading,
    stale,
    no_multi,
    syntax = "ON|OFF|SKIP"
)]
fn replies(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let replies = &mut call.client.replies;
    match &*args.parse::<Word>()? {
        b"ON" => *replies = Replies::On,
        b"OFF" => *replies = Replies::Off,
        b"SKIP" if *replies == Replies::Off => {}
        b"SKIP" => *replies = Replies::Skipping(2),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

/// Spares the connection when `maxmemory-clients` is passed.
#[command(
    connection,
    name = "client|no-evict",
    arity = 3,
    admin,
    noscript,
    loading,
    stale,
    syntax = "ON|OFF"
)]
fn no_evict(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    switch(&mut call.client.never_evicted, args, reply)
}

/// Keeps the connection's commands from counting as uses of their keys.
#[command(
    connection,
    name = "client|no-touch",
    arity = 3,
    noscript,
    loading,
    stale,
    syntax = "ON|OFF"
)]
fn no_touch(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    switch(&mut call.client.touches_nothing, args, reply)
}

fn switch(flag: &mut bool, args: &mut Args, reply: &mut Reply) -> Result {
    *flag = match &*args.parse::<Word>()? {
        b"ON" => true,
        b"OFF" => false,
        _ => return Err(Error::SYNTAX),
    };
    reply.ok();
    Ok(())
}
