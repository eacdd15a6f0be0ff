//! The `redis` table, and `server`, which is Valkey's name for it.

use std::ffi::c_int;

use minium_resp::{Argv, Protocol, Reply};
use minium_text::NumberText;

use crate::context::Context;
use crate::ffi::FIRST_UPVALUE;
use crate::from_reply::Builder;
use crate::stack::{Lua, MAX_STRING_BYTES, Native, Type};
use crate::vm::Versions;

/// Marks an error table that came from a command.
pub const COUNTED_FIELD: &str = "ignore_error_stats_update";
const MAX_COMMAND_BYTES: usize = MAX_STRING_BYTES;

/// What a script can ask of the server.
pub trait Host {
    /// Runs a command.
    fn call(&mut self, command: Argv, reply: &mut Reply) -> Result<(), Refusal>;

    /// Whether the script's user may run a command.
    fn permits(&mut self, command: Argv) -> Result<bool, Refusal>;

    /// Called every few microseconds of Lua. An error reply ends the script, whatever it catches.
    fn poll(&mut self) -> Result<(), &'static str>;
}

/// Why a command was not even tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    UnknownCommand,
    WrongArity,
    NotAllowed,
    /// The script must end with this error reply, as after [`Host::poll`].
    Ended(&'static str),
}

/// Redis and Valkey word some errors differently. A script gets the words of the one whose table
/// it used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Redis,
    Valkey,
}

impl Dialect {
    pub fn table(self) -> &'static str {
        self.choose("redis", "server")
    }

    fn choose(self, redis: &'static str, valkey: &'static str) -> &'static str {
        match self {
            Self::Redis => redis,
            Self::Valkey => valkey,
        }
    }

    /// The dialect of the running function, which [`Self::set_functions`] installed.
    pub fn of(lua: Lua) -> Self {
        if lua.is_true(FIRST_UPVALUE) {
            Self::Valkey
        } else {
            Self::Redis
        }
    }

    pub fn set_functions(self, lua: Lua, functions: &[(&str, Native)]) {
        for &(name, function) in functions {
            lua.set_field(name, || {
                lua.push_bool(self == Self::Valkey);
                lua.push_closure(function, 1);
            });
        }
    }
}

/// Why `redis.call` has no reply to give.
#[derive(Clone, Copy)]
enum Problem {
    NoArguments,
    ArgumentType,
    TooLarge,
    Refused(Refusal),
}

impl Problem {
    fn message(self, dialect: Dialect) -> &'static str {
        match self {
            Self::NoArguments => dialect.choose(
                "ERR Please specify at least one argument for this redis lib call",
                "ERR Please specify at least one argument for this call",
            ),
            Self::ArgumentType => dialect.choose(
                "ERR Lua redis lib command arguments must be strings or integers",
                "ERR Command arguments must be strings or integers",
            ),
            Self::Refused(Refusal::Ended(reason)) => reason,
            Self::TooLarge => "ERR Command arguments are too large",
            Self::Refused(Refusal::UnknownCommand) => dialect.choose(
                "ERR Unknown Redis command called from script",
                "ERR Unknown command called from script",
            ),
            Self::Refused(Refusal::WrongArity) => dialect.choose(
                "ERR Wrong number of args calling Redis command from script",
                "ERR Wrong number of args calling command from script",
            ),
            Self::Refused(Refusal::NotAllowed) => dialect.choose(
                "ERR This Redis command is not allowed from script",
                "ERR This Valkey command is not allowed from script",
            ),
        }
    }
}

/// A SHA-1 digest in lower-case hexadecimal.
pub type Sha = [u8; 40];

pub fn sha1_hex(bytes: &[u8]) -> Sha {
    let digest = sha1_smol::Sha1::from(bytes).digest().bytes();
    std::array::from_fn(|index| {
        let shift = if index % 2 == 0 { 4 } else { 0 };
        b"0123456789abcdef"[usize::from(digest[index / 2] >> shift & 15)]
    })
}

pub fn push_module(lua: Lua, dialect: Dialect, versions: Versions) {
    push_basics(lua, dialect, versions);
    dialect.set_functions(
        lua,
        &[
            ("call", call),
            ("pcall", protected_call),
            ("acl_check_cmd", acl_check_cmd),
            ("error_reply", error_reply),
            ("status_reply", status_reply),
            ("sha1hex", sha1hex),
            ("setresp", setresp),
            ("set_repl", set_repl),
            ("replicate_commands", replicate_commands),
            ("breakpoint", breakpoint),
            ("debug", debug),
        ],
    );
    set_numbers(
        lua,
        &[
            ("REPL_NONE", 0),
            ("REPL_AOF", 1),
            ("REPL_SLAVE", 2),
            ("REPL_REPLICA", 2),
            ("REPL_ALL", 3),
        ],
    );
}

/// Pushes a table with what a library may use while it loads, too.
pub fn push_basics(lua: Lua, dialect: Dialect, versions: Versions) {
    lua.push_table(0, 0);
    dialect.set_functions(lua, &[("log", log)]);
    set_numbers(
        lua,
        &[
            ("LOG_DEBUG", 0),
            ("LOG_VERBOSE", 1),
            ("LOG_NOTICE", 2),
            ("LOG_WARNING", 3),
            ("REDIS_VERSION_NUM", version_number(versions.redis)),
        ],
    );
    lua.set_field("REDIS_VERSION", || lua.push_bytes(versions.redis));
    if dialect == Dialect::Valkey {
        let number = version_number(versions.valkey);
        set_numbers(lua, &[("VALKEY_VERSION_NUM", number)]);
        lua.set_field("VALKEY_VERSION", || lua.push_bytes(versions.valkey));
        lua.set_field("SERVER_NAME", || lua.push_bytes("minium"));
    }
}

fn set_numbers(lua: Lua, numbers: &[(&str, u32)]) {
    for &(name, number) in numbers {
        lua.set_field(name, || lua.push_number(number.into()));
    }
}

/// One byte for each part of `major.minor.patch`.
fn version_number(version: &str) -> u32 {
    let parts = version.split('.').map(|part| part.parse().unwrap_or(0));
    parts.fold(0, |number, part: u32| number << 8 | part)
}

extern "C" fn call(lua: Lua) -> c_int {
    if !run_command(lua) {
        lua.raise();
    }
    1
}

extern "C" fn protected_call(lua: Lua) -> c_int {
    run_command(lua);
    1
}

/// Pushes the command's reply, and tells whether it succeeded.
#[inline]
fn run_command(lua: Lua) -> bool {
    let context = lua.context();
    let outcome = with_command(lua, context, |host, command| {
        let protocol = context.protocol.get();
        let mut builder = Builder::new(lua, context);
        host.call(command, &mut Reply::to_sink(&mut builder, protocol))?;
        Ok(builder.finish())
    });
    outcome.unwrap_or_else(|problem| {
        lua.push_tagged("err", problem.message(Dialect::of(lua)).as_bytes());
        false
    })
}

/// Takes the arguments off the stack and hands them to the host.
#[inline]
fn with_command<T>(
    lua: Lua,
    context: &Context,
    visit: impl FnOnce(&mut dyn Host, Argv) -> Result<T, Refusal>,
) -> Result<T, Problem> {
    let outcome = context.with_host(|host| {
        if let Some(reason) = context.abort.get() {
            return Err(Problem::Refused(Refusal::Ended(reason)));
        }
        let mut request = context.request.borrow_mut();
        for position in 1..=lua.top() {
            if lua.kind(position) == Type::Number {
                // Adding zero turns -0 into 0.
                request.push(&NumberText::float(lua.number(position) + 0.0));
                continue;
            }
            let text = lua.text(position).ok_or(Problem::ArgumentType)?;
            if request.byte_len() + text.len() > MAX_COMMAND_BYTES {
                return Err(Problem::TooLarge);
            }
            request.push(text);
        }
        if request.argv().is_empty() {
            return Err(Problem::NoArguments);
        }
        lua.set_top(0);
        visit(host, request.argv()).map_err(Problem::Refused)
    });
    context.clear_request();
    if let Some(Err(Problem::Refused(Refusal::Ended(reason)))) = outcome {
        context.abort.set(Some(reason));
    }
    outcome.unwrap_or(Err(Problem::Refused(Refusal::NotAllowed)))
}

extern "C" fn acl_check_cmd(lua: Lua) -> c_int {
    let dialect = Dialect::of(lua);
    let table = dialect.table();
    match with_command(lua, lua.context(), |host, command| host.permits(command)) {
        Ok(permitted) => lua.push_bool(permitted),
        Err(Problem::Refused(Refusal::UnknownCommand)) => lua.fail_reply(format_args!(
            "ERR Invalid command passed to {table}.acl_check_cmd()"
        )),
        Err(Problem::Refused(Refusal::WrongArity)) => lua.fail_reply(format_args!(
            "ERR Wrong number of args for {table}.acl_check_cmd()"
        )),
        Err(problem) => lua.fail_reply(format_args!("{}", problem.message(dialect))),
    }
    1
}

/// The only argument, if it is a string. Otherwise pushes an error reply.
fn reply_text<'a>(lua: Lua) -> Option<&'a [u8]> {
    let text = lua.string(1).filter(|_| lua.top() == 1);
    if text.is_none() {
        lua.push_tagged("err", b"ERR wrong number or type of arguments");
    }
    text
}

extern "C" fn error_reply(lua: Lua) -> c_int {
    if let Some(text) = reply_text(lua) {
        let text = text.strip_prefix(b"-").unwrap_or(text);
        let message = lua.buffer();
        // The first word is the code, unless it is the only one.
        if !text.contains(&b' ') {
            message.write(b"ERR ");
        }
        message.write(text);
        lua.push_table(0, 1);
        lua.set_field("err", || message.finish());
    }
    1
}

extern "C" fn status_reply(lua: Lua) -> c_int {
    if let Some(text) = reply_text(lua) {
        lua.push_tagged("ok", text);
    }
    1
}

extern "C" fn sha1hex(lua: Lua) -> c_int {
    if lua.top() != 1 {
        lua.fail_reply(format_args!("ERR wrong number of arguments"));
    }
    lua.push_bytes(sha1_hex(lua.text(1).unwrap_or_default()));
    1
}

fn only_number(lua: Lua, function: &str) -> i64 {
    if lua.top() != 1 {
        let table = Dialect::of(lua).table();
        lua.fail_reply(format_args!(
            "ERR {table}.{function}() requires one argument."
        ));
    }
    lua.number(1) as i64
}

extern "C" fn setresp(lua: Lua) -> c_int {
    lua.context()
        .protocol
        .set(match only_number(lua, "setresp") {
            2 => Protocol::Resp2,
            3 => Protocol::Resp3,
            _ => lua.fail_reply(format_args!("ERR RESP version must be 2 or 3.")),
        });
    0
}

/// Every write is logged and replicated whatever the flags say: the log is the data's only copy.
extern "C" fn set_repl(lua: Lua) -> c_int {
    if !(0..=3).contains(&only_number(lua, "set_repl")) {
        lua.fail_reply(format_args!(
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE."
        ));
    }
    0
}

/// Scripts are always replicated by their effects.
extern "C" fn replicate_commands(lua: Lua) -> c_int {
    lua.push_bool(true);
    1
}

/// What Redis answers outside a debugging session.
extern "C" fn breakpoint(lua: Lua) -> c_int {
    lua.push_bool(false);
    1
}

/// Prints nothing outside a debugging session.
extern "C" fn debug(_: Lua) -> c_int {
    0
}

extern "C" fn log(lua: Lua) -> c_int {
    if lua.top() < 2 {
        let table = Dialect::of(lua).table();
        lua.fail_reply(format_args!(
            "ERR {table}.log() requires two arguments or more."
        ));
    }
    if !lua.is_numeric(1) {
        lua.fail_reply(format_args!(
            "ERR First argument must be a number (log level)."
        ));
    }
    let level = lua.check_integer(1);
    if !(0..=3).contains(&level) {
        lua.fail_reply(format_args!("ERR Invalid log level."));
    }

    let line = lua.buffer();
    for text in (2..=lua.top()).filter_map(|position| lua.text(position)) {
        if line.len() > 0 {
            line.write(b" ");
        }
        line.write(text);
    }
    let line = lua.context().buffer.borrow();
    let line = String::from_utf8_lossy(&line).replace(['\r', '\n'], " ");
    match level {
        0 => tracing::trace!("{line}"),
        1 => tracing::debug!("{line}"),
        2 => tracing::info!("{line}"),
        _ => tracing::warn!("{line}"),
    }
    0
}
