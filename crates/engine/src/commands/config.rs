//! `CONFIG`: reading and changing settings while the server runs.

use std::collections::BTreeMap;

use minium_commands::prelude::*;
use minium_text::glob;

use crate::executor::Call;
use crate::persistence::acknowledge_settings;
use crate::settings::{Setting, rewrite};

/// Returns the settings whose names match.
#[command(server, name = "config|get", arity = -3, admin, noscript, loading, stale,
    syntax = "pattern [pattern ...]")]
fn get(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let settings = call.server().settings.current();
    let mut found = BTreeMap::new();
    for asked in args.rest() {
        let pattern = asked.to_ascii_lowercase();
        for setting in Setting::all() {
            for name in setting.names().map(String::into_bytes) {
                if glob::matches(&pattern, &name) {
                    // A name that was asked for in full comes back as it was spelled.
                    let shown = if name == pattern { asked } else { &name }.to_vec();
                    found.entry(name).or_insert((shown, setting.get(&settings)));
                }
            }
        }
    }
    reply.map(found.len());
    for (name, value) in found.into_values() {
        reply.bulk(name);
        reply.bulk(value);
    }
    Ok(())
}

/// Changes settings: all of them, or none.
#[command(server, name = "config|set", arity = -4, admin, noscript, loading, stale, token,
    syntax = "name value [name value ...]")]
fn set(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let server = call.server();
    let old = server.settings.current();
    let mut new = (*old).clone();
    let mut changed: Vec<&Setting> = Vec::new();

    for (name, value) in args.pairs::<&[u8]>().map_err(|_| Error::SYNTAX)? {
        let name = String::from_utf8_lossy(name);
        let setting = Setting::named(&name).ok_or_else(|| {
            Error::message(format_args!(
                "Unknown option or number of arguments for CONFIG SET - '{name}'"
            ))
        })?;
        // Tools apply a whole configuration again, changed or not.
        if setting.only_at_startup && value != setting.get(&old).as_bytes() {
            return Err(failure(&name, "can't set immutable config"));
        }
        if changed
            .iter()
            .any(|earlier| earlier.name() == setting.name())
        {
            return Err(failure(&name, "duplicate parameter"));
        }
        let value = str::from_utf8(value).map_err(|_| failure(&name, "argument must be UTF-8"))?;
        setting
            .set(&mut new, value)
            .map_err(|reason| failure(&name, &reason))?;
        changed.push(setting);
    }

    for (index, setting) in changed.iter().enumerate() {
        if let Err(reason) = setting.apply(call, &new) {
            for applied in &changed[..index] {
                if let Err(reason) = applied.apply(call, &old) {
                    tracing::error!("Cannot restore the setting {}: {reason}", applied.name());
                }
            }
            return Err(failure(&setting.name(), &reason));
        }
    }
    let switches_log = new.appendonly != old.appendonly;
    server.settings.replace(new);
    call.executor.follow_settings();
    acknowledge_settings(call, switches_log, reply);
    Ok(())
}

fn failure(name: &str, reason: &str) -> Error {
    Error::message(format_args!(
        "CONFIG SET failed (possibly related to argument '{name}') - {reason}"
    ))
}

/// Writes the current settings and users to the configuration file, keeping its comments.
#[command(
    server,
    name = "config|rewrite",
    arity = 2,
    admin,
    noscript,
    loading,
    stale,
    token
)]
fn rewrite_file(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let settings = call.server().settings.current();
    let path = settings.file.as_ref().ok_or(Error::Fixed(
        "ERR The server is running without a config file",
    ))?;
    rewrite(path, &settings, &call.server().acl)
        .map_err(|error| Error::message(format_args!("Rewriting config file: {error}")))?;
    reply.ok();
    Ok(())
}

/// Sets the statistics back to zero.
#[command(
    server,
    name = "config|resetstat",
    arity = 2,
    admin,
    noscript,
    loading,
    stale
)]
fn resetstat(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.server().keyspace.reset_stats();
    call.server().acl.log.reset_counts();
    call.server()
        .stats
        .lock()
        .iter()
        .for_each(|stats| stats.reset());
    reply.ok();
    Ok(())
}
