//! The native half of the sandbox. `sandbox.lua` assembles the globals from these parts.

use std::ffi::{CStr, CString, c_int};
use std::sync::LazyLock;
use std::time::Instant;

use crate::api::{self, Dialect};
use crate::stack::{Lua, Native, Type};
use crate::vm::Versions;
use crate::{ffi, json, library, msgpack, random, structs};

const CHUNK_NAME: &CStr = c"=sandbox";

/// Values that stay at the bottom of the main stack, where they need no lookup.
pub mod slot {
    use std::ffi::c_int;

    pub const LOAD_LIBRARY: c_int = 1;
    pub const ERROR_HANDLER: c_int = 2;
    pub const KEYS: c_int = 3;
    pub const ARGV: c_int = 4;
    pub const ERR: c_int = 5;
    pub const OK: c_int = 6;
    pub const DOUBLE: c_int = 7;
    pub const BIG_NUMBER: c_int = 8;
    pub const VERBATIM: c_int = 9;
    pub const MAP: c_int = 10;
    pub const SET: c_int = 11;
    pub const LAST: c_int = SET;

    /// The strings in the slots from [`KEYS`] on.
    pub(super) const NAMES: [&str; 9] = [
        "KEYS",
        "ARGV",
        "err",
        "ok",
        "double",
        "big_number",
        "verbatim_string",
        "map",
        "set",
    ];
}

/// Fills a new state's globals and its [`slot`]s.
pub fn build(lua: Lua, versions: Versions) {
    let libraries: [Native; 5] = [
        ffi::luaopen_base,
        ffi::luaopen_bit,
        ffi::luaopen_math,
        ffi::luaopen_string,
        ffi::luaopen_table,
    ];
    for open in libraries {
        lua.push_closure(open, 0);
        assert_eq!(lua.protected_call(0, 0, 0), 0, "Lua's libraries open");
    }

    let compiled = lua.load_without_arg(include_bytes!("sandbox.lua"), CHUNK_NAME);
    lua.push_table(0, 0);
    lua.set_functions(&[
        ("refuse_read", refuse_read),
        ("refuse_write", refuse_write),
        ("guard_insert", guard_insert),
        ("is_aborting", is_aborting),
        ("is_native", is_native),
        ("mark_untidy", mark_untidy),
        ("compile", compile),
        ("clock", clock),
        ("random", random::random),
        ("randomseed", random::seed),
    ]);
    lua.set_field("cjson", || json::push_module(lua));
    lua.set_field("cmsgpack", || msgpack::push_module(lua));
    lua.set_field("struct", || structs::push_module(lua));
    for dialect in [Dialect::Redis, Dialect::Valkey] {
        lua.set_field(dialect.table(), || api::push_module(lua, dialect, versions));
        lua.set_field(&format!("loading_{}", dialect.table()), || {
            library::push_module(lua, dialect, versions);
        });
    }
    let ran = compiled && lua.protected_call(1, 1, 0) == 0;
    assert!(ran, "{}", lua.text(-1).unwrap_or_default().escape_ascii());

    lua.push_closure(note_error_position, 0);
    for name in slot::NAMES {
        lua.push_bytes(name);
    }
    debug_assert_eq!(lua.top(), slot::LAST);
}

/// The handler of errors that the script does not catch.
extern "C" fn note_error_position(lua: Lua) -> c_int {
    let position = lua.calls().find_map(|(source, line)| {
        let line = line.filter(|_| source != CHUNK_NAME)?;
        Some(format!("{}:{line}", source.to_string_lossy()))
    });
    lua.context().error_position.replace(position);
    1
}

extern "C" fn refuse_read(lua: Lua) -> c_int {
    let name = lua.check_text(2).escape_ascii();
    lua.fail(format_args!(
        "Script attempted to access nonexistent global variable '{name}'"
    ))
}

extern "C" fn refuse_write(lua: Lua) -> c_int {
    lua.fail(format_args!("Attempt to modify a readonly table"))
}

/// Wraps `table.insert`, which ignores metatables and so could write to a read-only view. It
/// takes the original and the table that lists the views.
extern "C" fn guard_insert(lua: Lua) -> c_int {
    extern "C" fn insert(lua: Lua) -> c_int {
        let arguments = lua.top();
        if lua.kind(1) == Type::Table && lua.push_metatable(1) {
            lua.push_copy(1);
            lua.get(ffi::FIRST_UPVALUE - 1);
            if lua.is_true(-1) {
                refuse_write(lua);
            }
            lua.set_top(arguments);
        }
        lua.native(ffi::FIRST_UPVALUE)
            .expect("table.insert is native")(lua)
    }
    lua.push_closure(insert, 2);
    1
}

extern "C" fn is_aborting(lua: Lua) -> c_int {
    lua.push_bool(lua.context().abort.get().is_some());
    1
}

extern "C" fn is_native(lua: Lua) -> c_int {
    lua.push_bool(lua.is_native(1));
    1
}

extern "C" fn mark_untidy(lua: Lua) -> c_int {
    lua.context().untidy.set(true);
    0
}

/// `loadstring`.
extern "C" fn compile(lua: Lua) -> c_int {
    const MAX_NAME_BYTES: usize = 256;
    let source = lua.check_text(1);
    let name = lua.text(2).unwrap_or(source).iter().take(MAX_NAME_BYTES);
    let compiled = {
        let name: Vec<u8> = name.copied().take_while(|&byte| byte != 0).collect();
        lua.load(source, &CString::new(name).expect("no zero bytes are left"))
    };
    if compiled {
        return 1;
    }
    lua.push_nil();
    lua.insert(-2);
    2
}

/// `os.clock`. It counts elapsed time, because the process's CPU time adds up all its threads.
extern "C" fn clock(lua: Lua) -> c_int {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    lua.push_number(START.elapsed().as_secs_f64());
    1
}
