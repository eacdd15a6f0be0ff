//! `CLIENT`: listing, unblocking and disconnecting clients.

use std::sync::Arc;

use minium_collections::UnixMillis;
use minium_commands::prelude::*;
use minium_text::parse_int;

use crate::client::{Handle, Kind};
use crate::executor::Call;

type Filter<'a> = Box<dyn Fn(&Handle) -> bool + 'a>;

/// Describes the connection.
#[command(connection, name = "client|info", arity = 2, noscript, loading, stale)]
fn info(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.client.publish_status();
    reply.text(call.client.handle.describe(now(call)));
    Ok(())
}

/// Describes all connections, or those that pass the filters of `CLIENT KILL`.
#[command(connection, name = "client|list", arity = -2, admin, noscript, loading, stale,
    syntax = "[TYPE NORMAL|MASTER|REPLICA|PUBSUB] [ID client-id [client-id ...]]")]
fn list(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let bad_id = "ERR Invalid client ID";
    let chosen = choose(call, args, false, bad_id)?;
    reply.text(
        chosen
            .iter()
            .map(|handle| handle.describe(now(call)))
            .collect::<String>(),
    );
    Ok(())
}

/// Disconnects the clients that pass all the filters.
#[command(connection, name = "client|kill", arity = -3, admin, noscript, loading, stale,
    syntax = "ip:port|[ID client-id] [TYPE type] [USER name] [ADDR ip:port] [LADDR ip:port] \
              [MAXAGE seconds] [SKIPME YES|NO]")]
fn kill(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let victims = if args.len() == 1 {
        let address: &[u8] = args.parse()?;
        let mut victims = call.server().clients.all();
        victims.retain(|handle| handle.peer.remote.as_bytes() == address);
        victims.first().ok_or(Error::Fixed("ERR No such client"))?;
        reply.ok();
        victims
    } else {
        let victims = choose(call, args, true, "ERR client-id should be greater than 0")?;
        reply.count(victims.len());
        victims
    };
    victims.iter().for_each(|handle| call.disconnect(handle));
    Ok(())
}

fn choose(
    call: &Call,
    args: &mut Args,
    mut skips_self: bool,
    bad_id: &'static str,
) -> Result<Vec<Arc<Handle>>> {
    let now = now(call);
    let mut filters: Vec<Filter> = Vec::new();
    while let Some(option) = args.option() {
        let value: &[u8] = args.parse()?;
        let filter: Filter = match &*option {
            b"ID" => {
                let mut ids = vec![
                    parse_int(value)
                        .filter(|&id| id > 0)
                        .ok_or(Error::Fixed(bad_id))?,
                ];
                while args.clone().parse::<i64>().is_ok() {
                    ids.push(args.parse()?);
                }
                Box::new(move |handle| ids.contains(&(handle.id as i64)))
            }
            b"TYPE" => {
                let unknown = || Error::concat(&[b"ERR Unknown client type '", value, b"'"]);
                let kind = Kind::named(&String::from_utf8_lossy(value)).ok_or_else(unknown)?;
                Box::new(move |handle| handle.status.lock().kind == kind)
            }
            b"MAXAGE" => {
                let seconds = parse_int(value)
                    .ok_or(Error::Fixed("ERR maxage is not an integer or out of range"))?;
                if seconds <= 0 {
                    return Err(Error::Fixed("ERR maxage should be greater than 0"));
                }
                Box::new(move |handle| (now - handle.connected_at) / 1000 >= seconds)
            }
            b"USER" => {
                let name = str::from_utf8(value)
                    .ok()
                    .filter(|name| call.server().acl.has_user(name));
                let name =
                    name.ok_or_else(|| Error::concat(&[b"ERR No such user '", value, b"'"]))?;
                Box::new(move |handle| handle.profile.lock().user.as_deref() == Some(name))
            }
            b"ADDR" => Box::new(move |handle| handle.peer.remote.as_bytes() == value),
            b"LADDR" => Box::new(move |handle| handle.peer.local.as_bytes() == value),
            b"NAME" => Box::new(move |handle| handle.profile.lock().name.as_bytes() == value),
            b"SKIPME"
                if value.eq_ignore_ascii_case(b"yes") || value.eq_ignore_ascii_case(b"no") =>
            {
                skips_self = value.eq_ignore_ascii_case(b"yes");
                continue;
            }
            _ => return Err(Error::SYNTAX),
        };
        filters.push(filter);
    }

    call.client.publish_status();
    let mut chosen = call.server().clients.all();
    chosen.retain(|handle| !(skips_self && handle.id == call.client.handle.id));
    chosen.retain(|handle| filters.iter().all(|passes| passes(handle)));
    Ok(chosen)
}

/// Ends another client's blocking command, as if it had timed out or with an error.
#[command(connection, name = "client|unblock", arity = -3, admin, noscript, loading, stale,
    syntax = "client-id [TIMEOUT|ERROR]")]
fn unblock(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let id: i64 = args.parse()?;
    let with_error = match args.option().as_deref() {
        Some(b"TIMEOUT") | None => false,
        Some(b"ERROR") => true,
        Some(_) => {
            return Err(Error::Fixed(
                "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR",
            ));
        }
    };
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;

    let server = call.server();
    let waiter = server
        .clients
        .get(id as u64)
        .and_then(|handle| handle.waiter());
    reply.flag(waiter.is_some_and(|waiter| match with_error {
        true => waiter.answer(server, |reply| {
            call.executor
                .reply_with_error(b"UNBLOCKED client unblocked via CLIENT UNBLOCK", reply);
        }),
        false => waiter.time_out(server),
    }));
    Ok(())
}

fn now(call: &Call) -> UnixMillis {
    call.server().keyspace.clock().now()
}
