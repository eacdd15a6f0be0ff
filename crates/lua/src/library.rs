//! Function libraries: `redis.register_function` and what it collects.

use std::collections::BTreeMap;
use std::ffi::c_int;

use minium_resp::{Argv, Reply};

use crate::api::{self, Dialect, Host, Refusal};
use crate::context::POLL_INSTRUCTIONS;
use crate::ffi::REGISTRY;
use crate::shebang::Flags;
use crate::stack::{Lua, Type};
use crate::vm::{Function, Versions};

/// About half a second's worth. It is not a time, so a library that loaded once always loads.
const MAX_LOAD_INSTRUCTIONS: u64 = 100_000_000;

/// A function that a library registered.
#[derive(Debug)]
pub struct Export {
    pub name: Vec<u8>,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    pub function: Function,
}

/// Whether a library or a function may have this name.
pub fn is_valid_name(name: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    !name.is_empty() && name.iter().all(is_allowed)
}

pub const INVALID_NAME: &str = "ERR Library names can only contain letters, numbers, or \
    underscores(_) and must be at least one character long";

#[derive(Default)]
pub struct Registration {
    by_lower_case_name: BTreeMap<Vec<u8>, Export>,
    bytes: usize,
}

impl Registration {
    pub fn finish(self) -> Vec<Export> {
        self.by_lower_case_name.into_values().collect()
    }

    fn add(&mut self, lua: Lua, entry: Entry, function: Function) -> Result<(), &'static str> {
        let key = entry.name.to_ascii_lowercase();
        if self.by_lower_case_name.contains_key(&key) {
            return Err("ERR Function already exists in the library");
        }
        self.bytes += size_of::<Export>() + 2 * key.len();
        self.bytes += entry.description.map_or(0, <[u8]>::len);
        if !lua.context().heap.has_room_for(self.bytes) {
            return Err("ERR not enough memory");
        }
        let export = Export {
            name: entry.name.to_vec(),
            description: entry.description.map(<[u8]>::to_vec),
            flags: entry.flags,
            function,
        };
        self.by_lower_case_name.insert(key, export);
        Ok(())
    }
}

/// The host of a library that is loading: it offers nothing, and bounds the work.
#[derive(Default)]
pub struct Loader {
    instructions: u64,
}

impl Host for Loader {
    fn call(&mut self, _: Argv, _: &mut Reply) -> Result<(), Refusal> {
        Err(Refusal::NotAllowed)
    }

    fn permits(&mut self, _: Argv) -> Result<bool, Refusal> {
        Err(Refusal::NotAllowed)
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        self.instructions += POLL_INSTRUCTIONS as u64;
        if self.instructions > MAX_LOAD_INSTRUCTIONS {
            return Err("ERR FUNCTION LOAD timeout");
        }
        Ok(())
    }
}

/// Pushes the `redis` table of a library that is loading.
pub fn push_module(lua: Lua, dialect: Dialect, versions: Versions) {
    api::push_basics(lua, dialect, versions);
    dialect.set_functions(lua, &[("register_function", register_function)]);
}

/// The arguments of `register_function`, but for the callback, which is on top of the stack.
#[derive(Clone, Copy, Default)]
struct Entry<'a> {
    name: &'a [u8],
    description: Option<&'a [u8]>,
    flags: Flags,
}

/// Raises an error whose text has the called function's name between two parts.
fn refuse(lua: Lua, before: &str, after: &str) -> ! {
    let table = Dialect::of(lua).table();
    lua.fail_reply(format_args!("ERR {before}{table}.register_function{after}"))
}

extern "C" fn register_function(lua: Lua) -> c_int {
    let registration = &lua.context().registration;
    if registration.borrow().is_none() {
        refuse(lua, "", " can only be called on FUNCTION LOAD command");
    }
    let entry = match lua.top() {
        1 => named_arguments(lua),
        2 => positional_arguments(lua),
        _ => refuse(lua, "wrong number of arguments to ", ""),
    };
    if !is_valid_name(entry.name) {
        lua.fail_reply(format_args!("{INVALID_NAME}"));
    }

    let anchor = lua.anchor(REGISTRY);
    let function = Function {
        anchor,
        takes_parameters: true,
    };
    let added = (registration.borrow_mut().as_mut())
        .map(|registration| registration.add(lua, entry, function));
    if let Some(Err(message)) = added {
        lua.unanchor(REGISTRY, anchor);
        lua.fail_reply(format_args!("{message}"));
    }
    0
}

fn positional_arguments<'a>(lua: Lua) -> Entry<'a> {
    let Some(name) = lua.text(1) else {
        refuse(lua, "first argument to ", " must be a string");
    };
    if lua.kind(2) != Type::Function {
        refuse(lua, "second argument to ", " must be a function");
    }
    Entry {
        name,
        ..Entry::default()
    }
}

fn named_arguments<'a>(lua: Lua) -> Entry<'a> {
    if lua.kind(1) != Type::Table {
        let after = " with a single argument is only applicable to Lua table \
            (representing named arguments).";
        refuse(lua, "calling ", after);
    }
    let (mut name, mut has_callback, mut entry) = (None, false, Entry::default());
    lua.push_nil();
    while lua.next(1) {
        // The table keeps these strings alive.
        let string = |what| match lua.string(-1) {
            Some(string) => string,
            None => refuse(lua, what, " must be a string"),
        };
        match lua.string(-2) {
            Some(b"function_name") => name = Some(string("function_name argument given to ")),
            Some(b"description") => {
                entry.description = Some(string("description argument given to "));
            }
            Some(b"callback") if lua.kind(-1) == Type::Function => has_callback = true,
            Some(b"callback") => refuse(lua, "callback argument given to ", " must be a function"),
            Some(b"flags") => entry.flags = read_flags(lua),
            Some(_) => refuse(lua, "unknown argument given to ", ""),
            None => refuse(lua, "named argument key given to ", " is not a string"),
        }
        lua.pop(1);
    }
    let Some(name) = name else {
        refuse(lua, "", " must get a function name argument");
    };
    if !has_callback {
        refuse(lua, "", " must get a callback argument");
    }
    lua.get_field(1, "callback");
    Entry { name, ..entry }
}

fn read_flags(lua: Lua) -> Flags {
    if lua.kind(-1) != Type::Table {
        let after = " must be a table representing function flags";
        refuse(lua, "flags argument to ", after);
    }
    let mut flags = Flags::default();
    for position in 1..=lua.len(-1) as c_int {
        lua.get_element(-1, position);
        match lua.string(-1).and_then(Flags::named) {
            Some(flag) => flags = flags.with(flag),
            None => lua.fail_reply(format_args!("ERR unknown flag given")),
        }
        lua.pop(1);
    }
    flags
}
