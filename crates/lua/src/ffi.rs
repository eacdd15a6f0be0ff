//! The part of LuaJIT's C interface that the crate uses.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

use crate::stack::{Lua, Native};

pub const REGISTRY: c_int = -10000;
pub const GLOBALS: c_int = -10002;
pub const FIRST_UPVALUE: c_int = GLOBALS - 1;
pub const ERROR_MEMORY: c_int = 4;
pub const HOOK_COUNT: c_int = 1 << 3;

type Allocator = unsafe extern "C" fn(*mut c_void, *mut u8, usize, usize) -> *mut u8;
pub type Hook = extern "C" fn(Lua, *mut Activation);

/// `lua_Debug`.
#[repr(C)]
pub struct Activation {
    event: c_int,
    names: [*const c_char; 3],
    pub source: *const c_char,
    pub current_line: c_int,
    counts: [c_int; 3],
    short_source: [c_char; 60],
    frame: c_int,
}

unsafe extern "C" {
    pub fn lua_newstate(allocator: Allocator, data: *mut c_void) -> Option<Lua>;
    pub fn lua_close(lua: Lua);
    pub fn lua_getallocf(lua: Lua, data: *mut *mut c_void) -> Allocator;
    pub fn lua_gc(lua: Lua, what: c_int, data: c_int) -> c_int;
    pub fn lua_sethook(lua: Lua, hook: Hook, mask: c_int, count: c_int) -> c_int;
    pub fn lua_getstack(lua: Lua, level: c_int, activation: *mut Activation) -> c_int;
    pub fn lua_getinfo(lua: Lua, what: *const c_char, activation: *mut Activation) -> c_int;

    pub fn lua_gettop(lua: Lua) -> c_int;
    pub fn lua_settop(lua: Lua, index: c_int);
    pub fn lua_checkstack(lua: Lua, slots: c_int) -> c_int;
    pub fn lua_insert(lua: Lua, index: c_int);

    pub fn lua_type(lua: Lua, index: c_int) -> c_int;
    pub fn lua_isnumber(lua: Lua, index: c_int) -> c_int;
    pub fn lua_iscfunction(lua: Lua, index: c_int) -> c_int;
    pub fn lua_toboolean(lua: Lua, index: c_int) -> c_int;
    pub fn lua_tonumber(lua: Lua, index: c_int) -> f64;
    pub fn lua_tolstring(lua: Lua, index: c_int, len: *mut usize) -> *const u8;
    pub fn lua_touserdata(lua: Lua, index: c_int) -> *mut c_void;
    pub fn lua_tocfunction(lua: Lua, index: c_int) -> Option<Native>;
    pub fn lua_objlen(lua: Lua, index: c_int) -> usize;

    pub fn lua_pushnil(lua: Lua);
    pub fn lua_pushvalue(lua: Lua, index: c_int);
    pub fn lua_pushboolean(lua: Lua, value: c_int);
    pub fn lua_pushnumber(lua: Lua, value: f64);
    pub fn lua_pushlstring(lua: Lua, bytes: *const u8, len: usize);
    pub fn lua_pushlightuserdata(lua: Lua, pointer: *mut c_void);
    pub fn lua_pushcclosure(lua: Lua, function: Native, upvalues: c_int);
    pub fn lua_newuserdata(lua: Lua, size: usize) -> *mut c_void;
    pub fn lua_createtable(lua: Lua, elements: c_int, fields: c_int);
    pub fn lua_concat(lua: Lua, count: c_int);

    pub fn lua_rawget(lua: Lua, table: c_int);
    pub fn lua_rawgeti(lua: Lua, table: c_int, position: c_int);
    pub fn lua_rawset(lua: Lua, table: c_int);
    pub fn lua_rawseti(lua: Lua, table: c_int, position: c_int);
    pub fn lua_next(lua: Lua, table: c_int) -> c_int;
    pub fn lua_getmetatable(lua: Lua, index: c_int) -> c_int;
    pub fn lua_setmetatable(lua: Lua, index: c_int) -> c_int;

    pub fn lua_pcall(lua: Lua, arguments: c_int, results: c_int, handler: c_int) -> c_int;
    pub fn lua_error(lua: Lua) -> !;

    pub fn luaL_loadbufferx(
        lua: Lua,
        source: *const u8,
        len: usize,
        name: *const c_char,
        mode: *const c_char,
    ) -> c_int;
    pub fn luaL_ref(lua: Lua, table: c_int) -> c_int;
    pub fn luaL_unref(lua: Lua, table: c_int, reference: c_int);
    pub fn luaL_where(lua: Lua, level: c_int);
    pub fn luaL_argerror(lua: Lua, position: c_int, message: *const u8) -> !;
    pub fn luaL_checknumber(lua: Lua, position: c_int) -> f64;
    pub fn luaL_checklstring(lua: Lua, position: c_int, len: *mut usize) -> *const u8;

    pub safe fn luaopen_base(lua: Lua) -> c_int;
    pub safe fn luaopen_bit(lua: Lua) -> c_int;
    pub safe fn luaopen_math(lua: Lua) -> c_int;
    pub safe fn luaopen_string(lua: Lua) -> c_int;
    pub safe fn luaopen_table(lua: Lua) -> c_int;
}
