//! The `CLIENT` subcommands that set up tracking.

use std::sync::Arc;

use minium_commands::Word;
use minium_commands::prelude::*;

use super::{Mode, Name, Options};
use crate::Server;
use crate::executor::Call;

/// Turns invalidation messages for a client-side cache on or off.
#[command(connection, name = "client|tracking", arity = -3, noscript, loading, stale, token,
    syntax = "ON|OFF [REDIRECT client-id] [PREFIX prefix ...] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]")]
fn tracking(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let server = call.server();
    let switch: Word = args.parse()?;
    let (options, prefixes) = parse_options(server, args)?;
    match &*switch {
        b"ON" => start(call, options, prefixes)?,
        b"OFF" => call.client.stop_tracking(server),
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

fn parse_options(server: &Server, args: &mut Args) -> Result<(Options, Vec<Name>)> {
    let (mut options, mut prefixes) = (Options::default(), Vec::new());
    let (mut broadcast, mut opt_in, mut opt_out) = (false, false, false);
    while let Some(option) = args.option() {
        match &*option {
            b"REDIRECT" if options.redirect.is_some() => {
                return Err(Error::Fixed(
                    "ERR A client can only redirect to a single other client",
                ));
            }
            b"REDIRECT" => {
                let target = server.clients.get(args.parse::<i64>()? as u64);
                let error = Error::Fixed("ERR The client ID you want redirect to does not exist");
                options.redirect = Some(target.ok_or(error)?.id);
            }
            b"PREFIX" => prefixes.push(args.parse::<&[u8]>()?.into()),
            b"BCAST" => broadcast = true,
            b"OPTIN" => opt_in = true,
            b"OPTOUT" => opt_out = true,
            b"NOLOOP" => options.ignores_own_writes = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    options.mode = match (broadcast, opt_in, opt_out) {
        (false, ..) if !prefixes.is_empty() => {
            return Err(Error::Fixed(
                "ERR PREFIX option requires BCAST mode to be enabled",
            ));
        }
        (true, false, false) => Mode::Broadcast,
        (true, ..) => {
            return Err(Error::Fixed(
                "ERR OPTIN and OPTOUT are not compatible with BCAST",
            ));
        }
        (_, true, true) => {
            return Err(Error::Fixed(
                "ERR You can't specify both OPTIN mode and OPTOUT mode",
            ));
        }
        (_, true, _) => Mode::OptIn,
        (_, _, true) => Mode::OptOut,
        _ => Mode::Reads,
    };
    Ok((options, prefixes))
}

fn start(call: &mut Call, mut options: Options, mut prefixes: Vec<Name>) -> Result {
    if let Some(current) = &call.client.tracking {
        let switch = |what: &str| {
            Error::message(format_args!(
                "You can't switch {what} before disabling tracking for this client, and then \
                 re-enabling it with a different mode."
            ))
        };
        match (current.mode, options.mode) {
            _ if current.broadcasts() != options.broadcasts() => {
                return Err(switch("BCAST mode on/off"));
            }
            (Mode::OptIn, Mode::OptOut) | (Mode::OptOut, Mode::OptIn) => {
                return Err(switch("OPTIN/OPTOUT mode"));
            }
            _ => options.prefixes = current.prefixes.clone(),
        }
    }
    for (index, prefix) in prefixes.iter().enumerate() {
        refuse_overlap(prefix, options.prefixes.iter(), "an existing")?;
        refuse_overlap(prefix, prefixes[index + 1..].iter(), "another provided")?;
    }
    if options.broadcasts() && prefixes.is_empty() {
        prefixes.push(Name::default());
    }
    options.prefixes.extend(prefixes);

    let handle = &call.client.handle;
    let mut registry = call.server().tracking.0.lock();
    for prefix in &options.prefixes {
        registry
            .listeners
            .entry(prefix.clone())
            .or_default()
            .insert(handle.id);
    }
    registry
        .trackers
        .insert(handle.id, (Arc::clone(handle), options.clone()));
    drop(registry);
    call.client.tracking = Some(Box::new(options));
    call.executor.change_mode();
    Ok(())
}

fn refuse_overlap<'a>(
    prefix: &[u8],
    mut others: impl Iterator<Item = &'a Name>,
    which: &str,
) -> Result {
    let Some(other) = others.find(|other| other.starts_with(prefix) || prefix.starts_with(other))
    else {
        return Ok(());
    };
    let rule = b"'. Prefixes for a single client must not overlap.";
    Err(Error::concat(&[
        b"ERR Prefix '",
        prefix,
        b"' overlaps with ",
        which.as_bytes(),
        b" prefix '",
        other,
        rule,
    ]))
}

/// Makes the next command an exception to `OPTIN` or `OPTOUT`.
#[command(
    connection,
    name = "client|caching",
    arity = 3,
    noscript,
    loading,
    stale,
    syntax = "YES|NO"
)]
fn caching(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let options = call.client.tracking.as_mut().ok_or(Error::Fixed(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled",
    ))?;
    match (&*args.parse::<Word>()?, options.mode) {
        (b"YES", Mode::OptIn) | (b"NO", Mode::OptOut) => options.exception = true,
        (b"YES", _) => {
            return Err(Error::Fixed(
                "ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.",
            ));
        }
        (b"NO", _) => {
            return Err(Error::Fixed(
                "ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.",
            ));
        }
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

/// Returns the client that gets this one's invalidations: 0 for itself, -1 without tracking.
#[command(
    connection,
    name = "client|getredir",
    arity = 2,
    noscript,
    loading,
    stale
)]
fn getredir(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.int(call.client.redirect_id());
    Ok(())
}

/// Describes the connection's tracking.
#[command(
    connection,
    name = "client|trackinginfo",
    arity = 2,
    noscript,
    loading,
    stale
)]
fn trackinginfo(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let options = call.client.tracking.as_deref();
    let flags = options.map_or(vec![("off", true)], |options| {
        vec![
            ("on", true),
            ("bcast", options.broadcasts()),
            ("optin", options.mode == Mode::OptIn),
            (
                "caching-yes",
                options.mode == Mode::OptIn && options.exception,
            ),
            ("optout", options.mode == Mode::OptOut),
            (
                "caching-no",
                options.mode == Mode::OptOut && options.exception,
            ),
            ("noloop", options.ignores_own_writes),
            (
                "broken_redirect",
                options
                    .redirect
                    .is_some_and(|id| call.server().clients.get(id).is_none()),
            ),
        ]
    });
    let flags: Vec<_> = flags
        .into_iter()
        .filter_map(|(name, set)| set.then_some(name))
        .collect();

    reply.map(3);
    reply.field("flags").set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.field("redirect").int(call.client.redirect_id());
    reply.field("prefixes").bulks(
        options
            .iter()
            .flat_map(|options| &options.prefixes)
            .collect::<Vec<_>>(),
    );
    Ok(())
}
