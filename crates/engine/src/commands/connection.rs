//! Setting a connection up, testing it and ending it.

use minium_commands::prelude::*;
use minium_resp::Protocol;

use super::client::client_name;
use crate::REDIS_VERSION;
use crate::executor::Call;

/// Answers, to show that the server is there.
#[command(connection, arity = -1, fast, while_subscribed, syntax = "[message]")]
fn ping(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let message = args.optional::<&[u8]>()?;
    args.finish().map_err(|_| args.wrong_arity())?;
    match message {
        _ if call.client.subscriptions.any() && reply.protocol() == Protocol::Resp2 => {
            reply.bulks([b"pong", message.unwrap_or_default()]);
        }
        Some(message) => reply.bulk(message),
        None => reply.status("PONG"),
    }
    Ok(())
}

/// Returns its argument.
#[command(connection, arity = 2, loading, stale, fast, syntax = "message")]
fn echo(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk(args.parse::<&[u8]>()?);
    Ok(())
}

/// Chooses the connection's database.
#[command(connection, arity = 2, loading, stale, fast, syntax = "index")]
fn select(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    call.client.db = args.database(&call.server().keyspace)?;
    reply.ok();
    Ok(())
}

/// Chooses the protocol, and describes the server.
#[command(connection, arity = -1, noscript, loading, stale, fast, no_auth, allow_busy,
    syntax = "[protover [AUTH username password] [SETNAME clientname]]")]
fn hello(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let not_integer = Error::Fixed("ERR Protocol version is not an integer or out of range");
    let protocol = match args.optional::<i64>().map_err(|_| not_integer)? {
        None => call.client.protocol,
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err(Error::Fixed("NOPROTO unsupported protocol version")),
    };
    let (mut name, mut credentials) = (None, None);
    while let Some(option) = args.option() {
        match &*option {
            b"AUTH" if args.len() >= 2 => credentials = Some(args.parse()?),
            b"SETNAME" if !args.is_empty() => name = Some(client_name(args.parse()?)?),
            _ => {
                return Err(Error::concat(&[
                    b"ERR Syntax error in HELLO option '",
                    option.original,
                    b"'",
                ]));
            }
        }
    }

    if let Some((user, password)) = credentials {
        call.log_in(args.argv().get(0).unwrap_or_default(), user, password)?;
    }
    if !call.client.login.is_complete {
        return Err(Error::Fixed(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        call.client.handle.profile.lock().name = name;
    }
    call.client.set_protocol(protocol);
    reply.set_protocol(protocol);
    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    reply.field("proto").int(protocol as i64);
    reply.field("id").int(call.client.handle.id as i64);
    reply.field("mode").bulk("standalone");
    let is_replica = call.executor.mode.is_replica();
    reply
        .field("role")
        .bulk(if is_replica { "replica" } else { "master" });
    reply.field("modules").array(0);
    Ok(())
}

/// Returns the connection to the state of a new one.
#[command(
    connection,
    arity = 1,
    noscript,
    loading,
    stale,
    fast,
    no_auth,
    allow_busy,
    unqueued,
    while_subscribed
)]
fn reset(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.client.reset(call.executor.server);
    call.client.log_out(call.executor.server);
    if let Some(output) = reply.wire() {
        call.client.handle.collect_mail(output);
    }
    reply.status("RESET");
    Ok(())
}

/// Closes the connection.
#[command(connection, arity = -1, noscript, loading, stale, fast, no_auth, allow_busy, unqueued, while_subscribed)]
fn quit(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.client.quitting = true;
    reply.ok();
    Ok(())
}
