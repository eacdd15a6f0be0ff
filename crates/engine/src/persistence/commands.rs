//! The commands that ask the steward for something, and its answers.

use std::mem;
use std::sync::Arc;

use minium_commands::prelude::*;

use super::error::Problem;
use super::{SaveRequest, Shutdown, State};
use crate::Server;
use crate::blocking::Waiter;
use crate::executor::Call;

const SAVE_IN_PROGRESS: Error = Error::Fixed("ERR Background save already in progress");

/// Writes `dump.rdb`, and replies when it is on disk. Other clients are served meanwhile.
#[command(server, arity = 1, admin, noscript, no_multi)]
fn save(call: &mut Call, _: &mut Args, _: &mut Reply) -> Result {
    call.server().persistence.request(|state| {
        state.new_save()?.awaits_end = Some(suspend(call));
        Ok(())
    })
}

/// Starts writing `dump.rdb` in the background.
#[command(server, arity = -1, admin, noscript, syntax = "[SCHEDULE]")]
fn bgsave(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let may_wait = args.keyword("SCHEDULE");
    args.finish()?;
    call.server().persistence.request(|state| {
        let is_scheduled = call.nested || (may_wait && state.compactions.running_since.is_some());
        let request = state.new_save()?;
        if is_scheduled {
            reply.status("Background saving scheduled");
        } else {
            request.awaits_start = Some(suspend(call));
        }
        Ok(())
    })
}

/// Compacts the log in the background.
#[command(server, arity = 1, admin, noscript)]
fn bgrewriteaof(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    call.server().persistence.request(|state| {
        if state.is_compacting() {
            return Err(Error::Fixed(
                "ERR Background append only file rewriting already in progress",
            ));
        }
        state.compaction_requested = true;
        reply.status(if call.nested || state.is_saving() {
            "Background append only file rewriting scheduled"
        } else {
            "Background append only file rewriting started"
        });
        Ok(())
    })
}

/// Returns the Unix time of the last saved dump, or of the start if there was none since.
#[command(server, arity = 1, loading, stale, fast, acl = [admin, dangerous])]
fn lastsave(call: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.int(call.server().persistence.state.lock().last_save / 1000);
    Ok(())
}

/// Stops the server, after syncing the log and saving a dump if there are save rules.
#[command(server, arity = -1, admin, noscript, loading, stale, no_multi, allow_busy,
    syntax = "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]")]
fn shutdown(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    const OPTIONS: [&str; 5] = ["SAVE", "NOSAVE", "FORCE", "NOW", "ABORT"];
    let mut given = [false; OPTIONS.len()];
    while let Some(index) = OPTIONS.iter().position(|option| args.keyword(option)) {
        given[index] = true;
    }
    args.finish()?;
    let (save, force, now) = match given {
        [false, false, false, false, true] => return abort_shutdown(call.server(), reply),
        [true, true, ..] | [.., true] => return Err(Error::SYNTAX),
        [save, nosave, force, now, _] => ((save || nosave).then_some(save), force, now),
    };
    let server = call.server();
    if save != Some(false) {
        server.scripting.overrun.check()?;
    }
    let client = Some(suspend(call));
    let earlier = server.persistence.request(|state| {
        state.shutdown.replace(Shutdown {
            save,
            force,
            now,
            client,
        })
    });
    answer_refused_shutdown(server, earlier.and_then(|earlier| earlier.client));
    Ok(())
}

fn abort_shutdown(server: &Server, reply: &mut Reply) -> Result {
    if !mem::take(&mut server.persistence.state.lock().shutdown_is_waiting) {
        return Err(Error::Fixed("ERR No shutdown in progress."));
    }
    reply.ok();
    Ok(())
}

/// Replies `OK` to a change of settings. If it switches the log, that waits until it has.
pub(crate) fn acknowledge_settings(call: &mut Call, switches_log: bool, reply: &mut Reply) {
    call.server().persistence.request(|state| {
        if switches_log && !call.nested {
            state.switch_waiters.push(suspend(call));
        } else {
            reply.ok();
        }
    });
}

pub(super) fn answer_switch(
    server: &Server,
    waiters: Vec<Arc<Waiter>>,
    result: &Result<(), Problem>,
) {
    let context = "CONFIG SET failed (possibly related to argument 'appendonly') -";
    answer_all(server, &waiters, context, result);
}

pub(super) fn answer_save_start(server: &Server, request: &SaveRequest) {
    if let Some(waiter) = &request.awaits_start {
        waiter.answer(server, |reply| reply.status("Background saving started"));
    }
}

pub(super) fn answer_save(server: &Server, request: &SaveRequest, result: &Result<(), Problem>) {
    let waiters = request.awaits_start.iter().chain(&request.awaits_end);
    answer_all(server, waiters, "cannot save:", result);
}

pub(super) fn answer_refused_shutdown(server: &Server, client: Option<Arc<Waiter>>) {
    if let Some(client) = client {
        client.answer(server, |reply| {
            reply.error(b"ERR Errors trying to SHUTDOWN. Check logs.")
        });
    }
}

fn answer_all<'a>(
    server: &Server,
    waiters: impl IntoIterator<Item = &'a Arc<Waiter>>,
    context: &str,
    result: &Result<(), Problem>,
) {
    for waiter in waiters {
        waiter.answer(server, |reply| match result {
            Ok(()) => reply.ok(),
            Err(problem) => reply.error(format!("ERR {context} {problem}").as_bytes()),
        });
    }
}

/// Leaves the reply to the steward.
fn suspend(call: &mut Call) -> Arc<Waiter> {
    call.client.await_job(call.executor.server)
}

impl State {
    pub(super) fn is_saving(&self) -> bool {
        self.save.is_some() || self.saves.running_since.is_some()
    }

    pub(super) fn is_compacting(&self) -> bool {
        self.compaction_requested || self.compactions.running_since.is_some()
    }

    fn new_save(&mut self) -> Result<&mut SaveRequest> {
        if self.is_saving() {
            return Err(SAVE_IN_PROGRESS);
        }
        Ok(self.save.insert(SaveRequest {
            by_client: true,
            ..SaveRequest::default()
        }))
    }
}
