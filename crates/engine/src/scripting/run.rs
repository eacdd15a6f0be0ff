//! One run of a script or function: its calls into the server, and its time.

use std::time::{Duration, Instant};

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_lua::{Function, Host, Invocation, Refusal, Vm};
use minium_resp::Argv;
use minium_text::parse_int;

use super::busy::{Culprit, Kind};
use super::failed;
use crate::executor::Call;
use crate::memory::OUT_OF_MEMORY;
use crate::table::{Command, TABLE};

/// How long a script may keep its worker from the other connections.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Commands may be slow though they take few Lua instructions, so they count towards a poll too.
const CALLS_PER_POLL: u32 = 32;
const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    ReadOnly,
    ReadWrite,
}

/// What the checks on a command need to know of the script that calls it.
#[derive(Clone, Copy)]
pub(crate) struct ScriptState {
    pub(crate) has_written: bool,
    /// Whether `maxmemory` refuses none of its commands.
    pub(crate) allows_oom: bool,
}

/// A request to run something.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    kind: Kind,
    access: Access,
    command: Argv<'a>,
    key_count: usize,
}

impl<'a> Run<'a> {
    /// The words before the keys: the command, what to run, and the number of keys.
    const LEADING_WORDS: usize = 3;

    /// Reads from the number of keys on.
    #[inline]
    pub(super) fn parse(kind: Kind, access: Access, args: &mut Args<'a>) -> Result<Self> {
        let key_count = match (parse_int(args.parse()?), kind) {
            (Some(count), _) => usize::try_from(count)
                .map_err(|_| Error::Fixed("ERR Number of keys can't be negative"))?,
            (None, Kind::Script) => return Err(Error::NOT_INTEGER),
            (None, Kind::Function) => return Err(Error::Fixed("ERR Bad number of keys provided")),
        };
        if key_count > args.len() {
            return Err(Error::Fixed(
                "ERR Number of keys can't be greater than number of args",
            ));
        }
        Ok(Self {
            kind,
            access,
            command: args.argv(),
            key_count,
        })
    }

    pub(super) fn execute(
        mut self,
        call: &mut Call,
        vm: &mut Vm,
        function: &Function,
        name: &[u8],
        flags: Option<minium_lua::Flags>,
        reply: &mut Reply,
    ) -> Result {
        match flags {
            Some(flags) if flags.contains(minium_lua::Flags::NO_WRITES) => {
                self.access = Access::ReadOnly;
            }
            Some(_) if self.access == Access::ReadOnly => {
                return Err(Error::Fixed(
                    "ERR Can not execute a script with write flag using *_ro command.",
                ));
            }
            _ => {}
        }
        let declares = |flag| flags.is_some_and(|flags| flags.contains(flag));
        call.executor.admit_script(
            flags.is_some() && self.access == Access::ReadWrite,
            declares(minium_lua::Flags::ALLOW_STALE),
        )?;
        let allows_oom = self.access == Access::ReadOnly || declares(minium_lua::Flags::ALLOW_OOM);
        // A script that declares flags is refused whole. Another is checked at its first write.
        if call.executor.budget.is_exceeded && flags.is_some() && !allows_oom {
            return Err(OUT_OF_MEMORY);
        }
        let invocation = Invocation {
            name,
            arguments: self.command.skip(Self::LEADING_WORDS),
            key_count: self.key_count,
        };
        vm.set_memory_limit(call.executor.settings.script_memory_limit.get());

        let home = call.client.db;
        call.executor.script = Some(ScriptState {
            allows_oom,
            has_written: false,
        });
        let mut running = Running {
            call,
            run: self,
            name,
            calls: 0,
            timing: None,
            has_overrun: false,
        };
        let outcome = vm.run(function, invocation, &mut running, reply);
        if running.has_overrun {
            call.server().scripting.overrun.set(None);
        }
        call.executor.script = None;
        call.client.db = home;

        outcome.or_else(|failure| match TABLE.find(self.command) {
            // That error was counted when the command gave it.
            Some(command) if failure.from_command => {
                call.executor.stats.commands[command.id].failed.add(1);
                reply.error(failure.message);
                Ok(())
            }
            _ => Err(failed(failure)),
        })
    }
}

#[derive(Clone, Copy)]
struct Timing {
    started: Instant,
    next_pause: Instant,
}

struct Running<'r, 'a, 's> {
    call: &'r mut Call<'a, 's>,
    run: Run<'r>,
    name: &'r [u8],
    calls: u32,
    /// Starts at the first poll, so that a short script never reads the clock.
    timing: Option<Timing>,
    has_overrun: bool,
}

impl Running<'_, '_, '_> {
    fn has_written(&self) -> bool {
        (self.call.executor.script).is_some_and(|script| script.has_written)
    }

    #[inline]
    fn admit(&mut self, command: &'static Command, argv: Argv) -> Result {
        self.call.executor.admit(self.call.client, command, argv)?;
        if self.run.access == Access::ReadOnly && command.has(Flags::WRITE | Flags::MAY_REPLICATE) {
            return Err(Error::Fixed(
                "ERR Write commands are not allowed from read-only scripts.",
            ));
        }
        Ok(())
    }

    fn may_continue(&self, is_writing: bool) -> bool {
        !self.has_overrun || (self.call.server().scripting.overrun).may_continue(is_writing)
    }

    #[cold]
    fn pause(&mut self, started: Instant, now: Instant) -> Result<(), &'static str> {
        let server = self.call.server();
        let threshold = self.call.executor.settings.busy_reply_threshold.get();
        let is_late = (now - started).as_millis() >= threshold as u128;
        if is_late && threshold > 0 && !self.has_overrun {
            self.announce_overrun(started);
        }
        if is_late && server.is_stopping() {
            return Err(self.give_up());
        }

        self.call.host.serve_others();
        // Many waiting clients must not starve the script that they wait for.
        let resumed = Instant::now();
        self.timing = Some(Timing {
            started,
            next_pause: resumed + TIME_SLICE.max(resumed - now),
        });
        if self.may_continue(false) {
            Ok(())
        } else {
            Err(KILLED)
        }
    }

    fn announce_overrun(&mut self, started: Instant) {
        tracing::warn!(
            "The script {} has run past busy-reply-threshold",
            self.name.escape_ascii()
        );
        self.has_overrun = true;
        self.call.server().scripting.overrun.set(Some(Culprit {
            kind: self.run.kind,
            name: self.name.to_vec(),
            command: self.run.command.iter().collect(),
            started,
            has_written: self.has_written(),
            killed: false,
        }));
    }

    /// Ends a script that holds up a shutdown.
    fn give_up(&mut self) -> &'static str {
        if self.has_written() {
            // Its writes cannot be undone, and must be neither seen nor saved. None is logged yet.
            tracing::warn!("Minium has stopped, and dropped the writes of an unfinished script");
            std::process::exit(0);
        }
        "ERR Script ended by a shutdown"
    }
}

#[inline]
fn find(argv: Argv) -> Result<&'static Command, Refusal> {
    let command = TABLE.find(argv).ok_or(Refusal::UnknownCommand)?;
    if !command.spec.accepts_count(argv.len()) {
        return Err(Refusal::WrongArity);
    }
    Ok(command)
}

impl Host for Running<'_, '_, '_> {
    fn call(&mut self, argv: Argv, reply: &mut Reply) -> Result<(), Refusal> {
        self.calls = self.calls.wrapping_add(1);
        if self.calls.is_multiple_of(CALLS_PER_POLL) {
            self.poll().map_err(Refusal::Ended)?;
        }
        let command = find(argv)?;
        if command.has(Flags::NOSCRIPT) {
            return Err(Refusal::NotAllowed);
        }
        if let Err(error) = self.admit(command, argv) {
            let Call {
                executor, client, ..
            } = self.call;
            executor.refuse(client, Some(command), &error, reply);
            return Ok(());
        }

        let is_writing = command.has(Flags::WRITE);
        if !self.may_continue(is_writing) {
            return Err(Refusal::Ended(KILLED));
        }
        if let Some(script) = &mut self.call.executor.script {
            script.has_written |= is_writing;
        }
        self.call.run_nested(command, argv, &[], reply);
        Ok(())
    }

    fn permits(&mut self, argv: Argv) -> Result<bool, Refusal> {
        find(argv).map(|command| self.call.client.login.permits(command, argv))
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        let now = Instant::now();
        let timing = *self.timing.get_or_insert_with(|| Timing {
            started: now,
            next_pause: now + TIME_SLICE,
        });
        if now < timing.next_pause {
            return Ok(());
        }
        self.pause(timing.started, now)
    }
}
