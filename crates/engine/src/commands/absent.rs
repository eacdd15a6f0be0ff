//! The commands of features that Minium does not have. Clients probe for them, and ACL rules name them.

use minium_commands::prelude::*;

use crate::executor::Call;

/// Is refused, as there is no cluster mode.
#[command(server, name = "cluster", arity = -2, loading, stale, syntax = "subcommand [argument ...]")]
#[command(connection, name = "asking", arity = 1, fast)]
#[command(connection, name = "readonly", arity = 1, loading, stale, fast)]
#[command(connection, name = "readwrite", arity = 1, loading, stale, fast)]
fn cluster(_: &mut Call, _: &mut Args, _: &mut Reply) -> Result {
    Err(Error::Fixed(
        "ERR This instance has cluster support disabled",
    ))
}

/// Is refused.
#[command(server, arity = -2, admin, noscript, loading, stale, syntax = "subcommand [argument ...]")]
fn debug(_: &mut Call, _: &mut Args, _: &mut Reply) -> Result {
    Err(Error::Fixed(
        "ERR DEBUG command not allowed. Minium has none; see OBJECT, MEMORY and INFO.",
    ))
}

/// Returns an empty list, as there are no modules.
#[command(server, name = "module|list", arity = 2, admin, noscript)]
fn list_modules(_: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.array(0);
    Ok(())
}

/// Is refused, as there are no modules.
#[command(server, name = "module|load", arity = -3, admin, noscript, syntax = "path [argument ...]")]
#[command(server, name = "module|loadex", arity = -3, admin, noscript, syntax = "path [argument ...]")]
#[command(
    server,
    name = "module|unload",
    arity = 3,
    admin,
    noscript,
    syntax = "name"
)]
fn change_modules(_: &mut Call, _: &mut Args, _: &mut Reply) -> Result {
    Err(Error::Fixed(
        "ERR MODULE command not allowed. Minium has no modules.",
    ))
}
