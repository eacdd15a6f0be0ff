//! `cjson`: the module and its settings.

#![allow(unsafe_code)]

mod decode;
mod encode;

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::ptr;

use crate::ffi::FIRST_UPVALUE;
use crate::stack::{Lua, Native, Type};

/// The metatable field that makes a table an array even when it is empty.
const ARRAY_MARK: &str = "__is_cjson_array";
const MAX_SETTING: i64 = i32::MAX as i64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    Off,
    On,
    /// Only for `encode_invalid_numbers`: they become `null`.
    Null,
}

#[derive(Clone, Copy)]
pub struct Config {
    sparse_as_object: Switch,
    sparse_ratio: i64,
    sparse_safe: i64,
    encode_max_depth: i64,
    decode_max_depth: i64,
    precision: i64,
    keep_buffer: Switch,
    encode_invalid_numbers: Switch,
    decode_invalid_numbers: Switch,
    mark_arrays: Switch,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            sparse_as_object: Switch::Off,
            sparse_ratio: 2,
            sparse_safe: 10,
            encode_max_depth: 1000,
            decode_max_depth: 1000,
            precision: 14,
            keep_buffer: Switch::On,
            encode_invalid_numbers: Switch::Off,
            decode_invalid_numbers: Switch::On,
            mark_arrays: Switch::Off,
        }
    }
}

/// Pushes the shared module, whose settings last for one script.
pub fn push_module(lua: Lua) {
    lua.push_pointer(ptr::from_ref(&lua.context().json).cast_mut().cast());
    wrap_config(lua);
}

/// `cjson.new`: a module with settings of its own.
extern "C" fn new(lua: Lua) -> c_int {
    let config = lua.push_userdata(size_of::<Config>()).cast::<Config>();
    // SAFETY: the userdata has that size, and Lua aligns it to eight bytes.
    unsafe { config.write(Config::default()) };
    wrap_config(lua);
    1
}

/// Replaces the settings on top by a module whose functions use them.
fn wrap_config(lua: Lua) {
    const FUNCTIONS: [(&str, Native); 11] = [
        ("encode", encode::encode),
        ("decode", decode::decode),
        ("new", new),
        ("encode_sparse_array", encode_sparse_array),
        ("encode_max_depth", encode_max_depth),
        ("decode_max_depth", decode_max_depth),
        ("encode_number_precision", encode_number_precision),
        ("encode_keep_buffer", encode_keep_buffer),
        ("encode_invalid_numbers", encode_invalid_numbers),
        ("decode_invalid_numbers", decode_invalid_numbers),
        ("decode_array_with_array_mt", decode_array_with_array_mt),
    ];
    let config = lua.top();
    lua.push_table(0, 0);
    for (name, function) in FUNCTIONS {
        lua.set_field(name, || {
            lua.push_copy(config);
            lua.push_closure(function, 1);
        });
    }
    lua.set_field("null", || lua.push_pointer(ptr::null_mut()));
    lua.set_field("_NAME", || lua.push_bytes("cjson"));
    lua.set_field("_VERSION", || lua.push_bytes("2.1.0"));
    lua.insert(config);
    lua.pop(1);
}

/// The settings of the running function's module.
fn config<'a>(lua: Lua) -> &'a Cell<Config> {
    // SAFETY: `wrap_config` made the upvalue point at a `Config`, and scripts cannot change it.
    unsafe { &*lua.userdata(FIRST_UPVALUE).cast() }
}

/// Runs a function that may change `count` settings, and returns their values.
fn configure(lua: Lua, count: c_int, change: impl FnOnce(&mut Config) + Copy) -> c_int {
    if lua.top() > count {
        lua.fail_argument(count + 1, format_args!("found too many arguments"));
    }
    lua.set_top(count);
    let mut settings = config(lua).get();
    change(&mut settings);
    config(lua).set(settings);
    count
}

fn integer(lua: Lua, position: c_int, setting: &mut i64, range: RangeInclusive<i64>) {
    if let Some(value) = lua.optional_integer(position) {
        if !range.contains(&value) {
            let (low, high) = range.into_inner();
            let message = format_args!("expected integer between {low} and {high}");
            lua.fail_argument(position, message);
        }
        *setting = value;
    }
    lua.push_number(*setting as f64);
}

fn switch(lua: Lua, setting: &mut Switch, allows_null: bool) {
    *setting = match lua.kind(1) {
        Type::Nil => *setting,
        Type::Boolean if lua.is_true(1) => Switch::On,
        Type::Boolean => Switch::Off,
        _ => match lua.check_text(1) {
            b"on" => Switch::On,
            b"off" => Switch::Off,
            b"null" if allows_null => Switch::Null,
            other => {
                lua.fail_argument(1, format_args!("invalid option '{}'", other.escape_ascii()));
            }
        },
    };
    match setting {
        Switch::Null => lua.push_bytes("null"),
        _ => lua.push_bool(*setting == Switch::On),
    }
}

extern "C" fn encode_sparse_array(lua: Lua) -> c_int {
    configure(lua, 3, |config| {
        switch(lua, &mut config.sparse_as_object, false);
        integer(lua, 2, &mut config.sparse_ratio, 0..=MAX_SETTING);
        integer(lua, 3, &mut config.sparse_safe, 0..=MAX_SETTING);
    })
}

extern "C" fn encode_max_depth(lua: Lua) -> c_int {
    configure(lua, 1, |config| {
        integer(lua, 1, &mut config.encode_max_depth, 1..=MAX_SETTING);
    })
}

extern "C" fn decode_max_depth(lua: Lua) -> c_int {
    configure(lua, 1, |config| {
        integer(lua, 1, &mut config.decode_max_depth, 1..=MAX_SETTING);
    })
}

extern "C" fn encode_number_precision(lua: Lua) -> c_int {
    configure(lua, 1, |config| {
        integer(lua, 1, &mut config.precision, 1..=14);
    })
}

extern "C" fn encode_keep_buffer(lua: Lua) -> c_int {
    configure(lua, 1, |config| switch(lua, &mut config.keep_buffer, false))
}

extern "C" fn encode_invalid_numbers(lua: Lua) -> c_int {
    configure(lua, 1, |config| {
        switch(lua, &mut config.encode_invalid_numbers, true);
    })
}

extern "C" fn decode_invalid_numbers(lua: Lua) -> c_int {
    configure(lua, 1, |config| {
        switch(lua, &mut config.decode_invalid_numbers, false);
    })
}

extern "C" fn decode_array_with_array_mt(lua: Lua) -> c_int {
    configure(lua, 1, |config| switch(lua, &mut config.mark_arrays, false))
}

fn check_one_argument(lua: Lua) {
    if lua.top() != 1 {
        lua.fail_argument(1, format_args!("expected 1 argument"));
    }
}
