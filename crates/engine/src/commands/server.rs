//! The server's time, and stopping it.

use minium_commands::prelude::*;
use minium_text::NumberText;

use crate::executor::Call;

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

/// Stops the server.
#[command(server, arity = -1, admin, noscript, loading, stale, no_multi, allow_busy,
    syntax = "[NOSAVE] [NOW] [FORCE]")]
fn shutdown(call: &mut Call, args: &mut Args, _: &mut Reply) -> Result {
    while args.keyword("NOSAVE") || args.keyword("NOW") || args.keyword("FORCE") {}
    args.finish()?;
    call.client.quitting = true;
    call.server().stop();
    Ok(())
}
