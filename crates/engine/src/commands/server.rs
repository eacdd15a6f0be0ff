//! The server's time.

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
