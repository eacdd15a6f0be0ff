//! `ACL`: managing users.

use std::path::PathBuf;
use std::sync::Arc;

use minium_commands::Categories;
use minium_commands::prelude::*;
use ring::rand::{SecureRandom, SystemRandom};

use super::selector::Selector;
use super::user::hexadecimal;
use super::{DEFAULT_USER, User, file};
use crate::executor::Call;
use crate::table::TABLE;

/// Creates a user or changes its rules: all of them, or none.
#[command(server, name = "acl|setuser", arity = -3, admin, noscript, loading, stale, token,
    syntax = "username [rule ...]")]
fn setuser(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let name = User::valid_name(args.parse()?).map_err(Error::message)?;
    let channels = call.executor.settings.acl_pubsub_default;
    let mut user = call
        .server()
        .acl
        .user(name)
        .map_or_else(|| User::new(name, channels), Arc::unwrap_or_clone);
    user.apply_all(args.rest(), channels)
        .map_err(Error::message)?;
    call.edit_users(|users| users.insert(name.into(), Arc::new(user)));
    reply.ok();
    Ok(())
}

/// Deletes users, and disconnects their clients.
#[command(server, name = "acl|deluser", arity = -3, admin, noscript, loading, stale, token,
    syntax = "username [username ...]")]
fn deluser(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let names = args.rest().filter_map(|name| str::from_utf8(name).ok());
    if names.clone().any(|name| name == DEFAULT_USER) {
        return Err(Error::Fixed("ERR The 'default' user cannot be removed"));
    }
    reply.count(call.edit_users(|users| names.filter_map(|name| users.remove(name)).count()));
    Ok(())
}

/// Describes a user.
#[command(
    server,
    name = "acl|getuser",
    arity = 3,
    admin,
    noscript,
    loading,
    stale,
    syntax = "username"
)]
fn getuser(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    fn describe(selector: &Selector, reply: &mut Reply) {
        reply.field("commands").bulk(selector.command_rules());
        reply.field("keys").bulk(selector.key_rules().join(&b' '));
        reply
            .field("channels")
            .bulk(selector.channel_rules().join(&b' '));
    }
    let Some(user) = call
        .server()
        .acl
        .user(&String::from_utf8_lossy(args.parse()?))
    else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.field("flags").set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(&user.password_hashes);
    describe(&user.selectors[0], reply);
    reply.field("selectors").array(user.selectors.len() - 1);
    for selector in &user.selectors[1..] {
        reply.map(3);
        describe(selector, reply);
    }
    Ok(())
}

/// Returns every user's rules.
#[command(server, name = "acl|list", arity = 2, admin, noscript, loading, stale)]
fn list(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.bulks(call.server().acl.lines());
    Ok(())
}

/// Returns every user's name.
#[command(server, name = "acl|users", arity = 2, admin, noscript, loading, stale)]
fn users(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.bulks(
        call.server()
            .acl
            .users
            .lock()
            .keys()
            .map(|name| name.as_bytes()),
    );
    Ok(())
}

/// Returns the name of the connection's user.
#[command(server, name = "acl|whoami", arity = 2, noscript, loading, stale)]
fn whoami(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.bulk_or_null(
        call.client
            .login
            .user
            .as_ref()
            .map(|user| user.name.as_bytes()),
    );
    Ok(())
}

/// Lists the categories, or the commands in one.
#[command(server, name = "acl|cat", arity = -2, noscript, loading, stale, syntax = "[category]")]
fn cat(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let name = args.optional::<&[u8]>()?;
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;
    let names: Vec<String> = match name.map(|name| (name, Categories::named(name))) {
        None => Categories::all()
            .iter_names()
            .map(|(name, _)| name.to_lowercase())
            .collect(),
        Some((name, None)) => return Err(Error::concat(&[b"ERR Unknown category '", name, b"'"])),
        Some((_, Some(category))) => {
            let specs = TABLE.all().map(|command| &command.spec);
            specs
                .filter(|spec| spec.categories().contains(category))
                .map(|spec| spec.name.into())
                .collect()
        }
    };
    reply.bulks(names);
    Ok(())
}

/// Says whether a user may run a command, without running it.
#[command(server, name = "acl|dryrun", arity = -4, admin, noscript, loading, stale,
    syntax = "username command [argument ...]")]
fn dryrun(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let (user_name, command_name) = args.parse::<(&[u8], &[u8])>()?;
    let user = call.server().acl.user(&String::from_utf8_lossy(user_name));
    let user = user.ok_or_else(|| Error::concat(&[b"ERR User '", user_name, b"' not found"]))?;
    let argv = args.argv().skip(3);
    let command = TABLE
        .find(argv)
        .ok_or_else(|| Error::concat(&[b"ERR Command '", command_name, b"' not found"]))?;
    if !command.spec.accepts_count(argv.len()) {
        return Err(command.spec.wrong_arity());
    }
    match user.check(command, argv) {
        Ok(()) => reply.ok(),
        Err(denial) => reply.bulk(denial.explain(&user, true)),
    }
    Ok(())
}

/// Returns a random password of 256 bits, or as many as asked for.
#[command(server, name = "acl|genpass", arity = -2, noscript, loading, stale, syntax = "[bits]")]
fn genpass(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let bits = args.optional::<i64>()?.unwrap_or(256);
    args.finish().map_err(|_| args.bad_subcommand_syntax())?;
    if !(1..=4096).contains(&bits) {
        return Err(Error::Fixed(
            "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096",
        ));
    }
    let mut random = vec![0; (bits as usize).div_ceil(8)];
    SystemRandom::new()
        .fill(&mut random)
        .map_err(|_| Error::Fixed("ERR the system has no randomness to give"))?;
    reply.bulk(&hexadecimal(&random)[..(bits as usize).div_ceil(4)]);
    Ok(())
}

/// Replaces all users with those of the ACL file, unless it has an error.
#[command(
    server,
    name = "acl|load",
    arity = 2,
    admin,
    noscript,
    loading,
    stale,
    token
)]
fn load(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    file_path(call)?;
    let loaded = file::declared_users(&call.executor.settings)
        .map_err(|reason| Error::message(format_args!("{reason}. The users are as they were.")))?;
    call.edit_users(|users| *users = loaded);
    reply.ok();
    Ok(())
}

/// Writes all users to the ACL file.
#[command(server, name = "acl|save", arity = 2, admin, noscript, loading, stale)]
fn save(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let path = file_path(call)?;
    let lines = call.server().acl.lines();
    // A selector's pattern that ends in `)` has no spelling in a file.
    for line in &lines {
        file::check_line(line).map_err(|reason| {
            Error::message(format_args!("the file would not load again: {reason}"))
        })?;
    }
    crate::settings::replace_lines(&path, &lines).map_err(|error| {
        Error::message(format_args!("cannot write {}: {error}", path.display()))
    })?;
    reply.ok();
    Ok(())
}

fn file_path(call: &Call) -> Result<PathBuf> {
    let settings = &call.executor.settings;
    settings.locate(&settings.aclfile).ok_or(Error::Fixed(
        "ERR This Redis instance is not configured to use an ACL file. Set aclfile, or keep \
         users in the configuration file with CONFIG REWRITE.",
    ))
}
