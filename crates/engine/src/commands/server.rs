//! The server's time and version.

use minium_commands::prelude::*;
use minium_text::NumberText;

use crate::executor::Call;
use crate::{MINIUM_VERSION, REDIS_VERSION};

/// Returns the server's time, as Unix seconds and microseconds.
#[command(server, arity = 1, loading, stale, fast)]
fn time(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    let now = call.server().keyspace.clock().precise();
    reply.bulks([
        &*NumberText::int(now.as_secs()),
        &*NumberText::int(now.subsec_micros()),
    ]);
    Ok(())
}

/// Returns the server's version in a line of text.
#[command(server, arity = -1, readonly, fast, syntax = "[VERSION version]")]
fn lolwut(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    if args.len() >= 2 && args.keyword("VERSION") {
        args.parse::<i64>()?;
    }
    reply.text(format!(
        "Minium {MINIUM_VERSION}, in the manner of Redis ver. {REDIS_VERSION}\n"
    ));
    Ok(())
}
