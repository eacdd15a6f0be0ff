//! A Lua thread's stack of values.
//!
//! The rules of Lua's C interface hold throughout the crate, and are what the `SAFETY` notes here
//! call "the stack rules": an index names a value of the kind that the method expects, and a
//! borrowed string is used only while it stays on the stack. The type never leaves the crate.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::fmt::Arguments;
use std::ptr::{self, NonNull};
use std::{mem, slice};

use crate::context::Context;
use crate::ffi;

/// LuaJIT refuses longer strings.
pub const MAX_STRING_BYTES: usize = 0x7fff_fe00;
/// The most elements that are sure to fit a table.
pub const MAX_TABLE_LEN: usize = 1 << 25;

/// A function that Lua can call. It returns how many results it pushed.
pub type Native = extern "C" fn(Lua) -> c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Nil,
    Boolean,
    Pointer,
    Number,
    String,
    Table,
    Function,
    Userdata,
    Thread,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
            Self::Table => "table",
            Self::Function => "function",
            Self::Pointer | Self::Userdata => "userdata",
            Self::Thread => "thread",
        }
    }
}

/// The collector's controls, numbered as in `lua.h`.
#[derive(Clone, Copy)]
pub enum Collector {
    Restart = 1,
    Collect = 2,
    SetPause = 6,
    SetStepMultiplier = 7,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lua(NonNull<c_void>);

/// Defines methods that only forward to the C interface.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? = $c:ident;)*) => {
        $(
            $(#[$doc])*
            #[inline]
            pub fn $name(self, $($argument: $kind),*) $(-> $result)? {
                // SAFETY: the stack rules.
                unsafe { ffi::$c(self, $($argument),*) }
            }
        )*
    };
}

impl Lua {
    forward! {
        fn top() -> c_int = lua_gettop;
        fn set_top(index: c_int) = lua_settop;
        /// Moves the top value down to `index`.
        fn insert(index: c_int) = lua_insert;
        fn number(index: c_int) -> f64 = lua_tonumber;
        fn len(index: c_int) -> usize = lua_objlen;
        fn userdata(index: c_int) -> *mut c_void = lua_touserdata;
        fn native(index: c_int) -> Option<Native> = lua_tocfunction;
        fn check_number(position: c_int) -> f64 = luaL_checknumber;
        fn push_nil() = lua_pushnil;
        fn push_copy(index: c_int) = lua_pushvalue;
        fn push_number(value: f64) = lua_pushnumber;
        fn push_pointer(pointer: *mut c_void) = lua_pushlightuserdata;
        fn push_userdata(size: usize) -> *mut c_void = lua_newuserdata;
        fn push_closure(function: Native, upvalues: c_int) = lua_pushcclosure;
        fn push_table(elements: c_int, fields: c_int) = lua_createtable;
        /// Pushes `source:line: ` of the function `level` calls up.
        fn push_position(level: c_int) = luaL_where;
        fn concat(count: c_int) = lua_concat;
        /// Replaces the key on top by its value.
        fn get(table: c_int) = lua_rawget;
        fn get_element(table: c_int, position: c_int) = lua_rawgeti;
        /// Pops a key and a value into the table.
        fn set(table: c_int) = lua_rawset;
        fn set_element(table: c_int, position: c_int) = lua_rawseti;
        fn set_metatable(index: c_int) -> c_int = lua_setmetatable;
        /// Pops a value into a free position of the table.
        fn anchor(table: c_int) -> c_int = luaL_ref;
        fn unanchor(table: c_int, position: c_int) = luaL_unref;
        /// Returns zero, or else leaves the error on top.
        fn protected_call(arguments: c_int, results: c_int, handler: c_int) -> c_int = lua_pcall;
        /// Raises the top value.
        fn raise() -> ! = lua_error;
    }

    #[inline]
    pub fn context<'a>(self) -> &'a Context {
        let mut data = ptr::null_mut();
        // SAFETY: every state is created with its context as the allocator's data, and is closed
        // before that context is dropped.
        unsafe {
            ffi::lua_getallocf(self, &raw mut data);
            &*data.cast()
        }
    }

    #[inline]
    pub fn pop(self, count: c_int) {
        self.set_top(-count - 1);
    }

    /// Makes room for more values, if it can.
    #[inline]
    pub fn reserve(self, slots: c_int) -> bool {
        // SAFETY: any count is allowed.
        unsafe { ffi::lua_checkstack(self, slots) != 0 }
    }

    /// An argument that was not given counts as nil.
    #[inline]
    pub fn kind(self, index: c_int) -> Type {
        // SAFETY: the stack rules.
        match unsafe { ffi::lua_type(self, index) } {
            1 => Type::Boolean,
            2 => Type::Pointer,
            3 => Type::Number,
            4 => Type::String,
            5 => Type::Table,
            6 => Type::Function,
            7 => Type::Userdata,
            8 => Type::Thread,
            _ => Type::Nil,
        }
    }

    #[inline]
    pub fn is_true(self, index: c_int) -> bool {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_toboolean(self, index) != 0 }
    }

    /// Whether the value is a number or a string that spells one.
    pub fn is_numeric(self, index: c_int) -> bool {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_isnumber(self, index) != 0 }
    }

    pub fn is_native(self, index: c_int) -> bool {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_iscfunction(self, index) != 0 }
    }

    /// The bytes of a string. A number becomes a string where it lies.
    #[inline]
    pub fn text<'a>(self, index: c_int) -> Option<&'a [u8]> {
        let mut len = 0;
        // SAFETY: the stack rules. Lua's strings neither move nor change.
        unsafe {
            let bytes = ffi::lua_tolstring(self, index, &raw mut len);
            (!bytes.is_null()).then(|| slice::from_raw_parts(bytes, len))
        }
    }

    /// The bytes of a string, and of nothing else.
    #[inline]
    pub fn string<'a>(self, index: c_int) -> Option<&'a [u8]> {
        (self.kind(index) == Type::String).then(|| self.text(index))?
    }

    #[inline]
    pub fn check_text<'a>(self, position: c_int) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: as in `text`. The call returns only if there is a string.
        unsafe {
            let bytes = ffi::luaL_checklstring(self, position, &raw mut len);
            slice::from_raw_parts(bytes, len)
        }
    }

    pub fn check_integer(self, position: c_int) -> i64 {
        self.check_number(position) as i64
    }

    pub fn optional_integer(self, position: c_int) -> Option<i64> {
        (self.kind(position) != Type::Nil).then(|| self.check_integer(position))
    }

    #[inline]
    pub fn push_bool(self, value: bool) {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_pushboolean(self, value.into()) }
    }

    #[inline]
    pub fn push_bytes(self, bytes: impl AsRef<[u8]> + Copy) {
        let bytes = bytes.as_ref();
        // SAFETY: Lua copies the bytes.
        unsafe { ffi::lua_pushlstring(self, bytes.as_ptr(), bytes.len()) }
    }

    /// Pushes the value's metatable, if it has one.
    #[inline]
    pub fn push_metatable(self, index: c_int) -> bool {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_getmetatable(self, index) != 0 }
    }

    /// Pushes a field of the table at the positive index `table`.
    #[inline]
    pub fn get_field(self, table: c_int, name: &str) -> Type {
        self.push_bytes(name);
        self.get(table);
        self.kind(-1)
    }

    /// Gives the table on top a field, whose value `push` pushes.
    #[inline]
    pub fn set_field(self, name: &str, push: impl FnOnce() + Copy) {
        self.push_bytes(name);
        push();
        self.set(-3);
    }

    pub fn set_functions(self, functions: &[(&str, Native)]) {
        for &(name, function) in functions {
            self.set_field(name, || self.push_closure(function, 0));
        }
    }

    /// Pushes `{name = text}`.
    #[inline]
    pub fn push_tagged(self, name: &str, text: &[u8]) {
        self.push_table(0, 1);
        self.set_field(name, || self.push_bytes(text));
    }

    /// Replaces the key on top by the table's next key and value, or pops it at the end.
    #[inline]
    pub fn next(self, table: c_int) -> bool {
        // SAFETY: the stack rules.
        unsafe { ffi::lua_next(self, table) != 0 }
    }

    /// How many keys a table has and the largest of them, if all are positive integers.
    pub fn positions(self, table: c_int) -> Option<(c_int, c_int)> {
        let (mut count, mut largest) = (0, 0);
        self.push_nil();
        while self.next(table) {
            self.pop(1);
            let key = (self.kind(-1) == Type::Number).then(|| self.number(-1));
            let Some(key) = key.filter(|&key| key >= 1.0 && f64::from(key as c_int) == key) else {
                self.pop(1);
                return None;
            };
            count += 1;
            largest = largest.max(key as c_int);
        }
        Some((count, largest))
    }

    pub fn count_pairs(self, table: c_int) -> usize {
        let mut count = 0;
        self.push_nil();
        while self.next(table) {
            self.pop(1);
            count += 1;
        }
        count
    }

    /// Compiles source text, never bytecode. Pushes the function, or else a message.
    pub fn load(self, source: &[u8], name: &CStr) -> bool {
        // Building `arg` costs a table per call, so only chunks with that word pay for it.
        let mentions_arg = source
            .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            .any(|word| word == b"arg");
        self.load_in_mode(source, name, if mentions_arg { c"ta" } else { c"t" })
    }

    /// Like [`Self::load`], for a chunk whose variadic functions need no `arg`.
    pub fn load_without_arg(self, source: &[u8], name: &CStr) -> bool {
        self.load_in_mode(source, name, c"t")
    }

    fn load_in_mode(self, source: &[u8], name: &CStr, mode: &CStr) -> bool {
        let (bytes, len) = (source.as_ptr(), source.len());
        // SAFETY: the pointers outlive the call, which catches its own errors.
        unsafe { ffi::luaL_loadbufferx(self, bytes, len, name.as_ptr(), mode.as_ptr()) == 0 }
    }

    pub fn collector(self, control: Collector, value: c_int) {
        // SAFETY: scripts cannot create finalizers, so collecting runs no Lua code.
        unsafe { ffi::lua_gc(self, control as c_int, value) };
    }

    pub fn set_hook(self, hook: ffi::Hook, instructions: c_int) {
        // SAFETY: a hook may be set at any time.
        unsafe { ffi::lua_sethook(self, hook, ffi::HOOK_COUNT, instructions) };
    }

    /// The source and line of each active call, innermost first. Native code has no line.
    pub fn calls<'a>(self) -> impl Iterator<Item = (&'a CStr, Option<u32>)> {
        (0..).map_while(move |level| {
            // SAFETY: zero is valid for every field. `lua_getinfo` is asked only about a level
            // that exists, and the source's name lives as long as that call is active.
            unsafe {
                let mut call: ffi::Activation = mem::zeroed();
                (ffi::lua_getstack(self, level, &raw mut call) != 0).then(|| {
                    ffi::lua_getinfo(self, c"Sl".as_ptr(), &raw mut call);
                    let line = u32::try_from(call.current_line).ok();
                    (CStr::from_ptr(call.source), line)
                })
            }
        })
    }

    /// Raises a message, after the caller's position.
    #[cold]
    pub fn fail(self, message: Arguments) -> ! {
        self.push_position(1);
        self.push_formatted(message);
        self.concat(2);
        self.raise()
    }

    /// Raises `bad argument #1 to 'name' (message)`.
    #[cold]
    pub fn fail_argument(self, position: c_int, message: Arguments) -> ! {
        self.push_formatted(message);
        let message = self.check_text(-1);
        // SAFETY: Lua's strings end in a zero byte.
        unsafe { ffi::luaL_argerror(self, position, message.as_ptr()) }
    }

    /// Raises `{err = message}`, which reaches the client as it is.
    #[cold]
    pub fn fail_reply(self, message: Arguments) -> ! {
        self.push_table(0, 1);
        self.set_field("err", || self.push_formatted(message));
        self.raise()
    }

    pub fn push_formatted(self, message: Arguments) {
        let buffer = self.buffer();
        buffer.format(message);
        buffer.finish();
    }

    /// The state's one buffer, emptied.
    #[inline]
    pub fn buffer<'a>(self) -> Buffer<'a> {
        let context = self.context();
        context.buffer.borrow_mut().clear();
        Buffer { lua: self, context }
    }
}

/// Builds a string. The bytes belong to the state, so an error on the way leaks nothing.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    lua: Lua,
    context: &'a Context,
}

impl Buffer<'_> {
    #[inline]
    pub fn len(self) -> usize {
        self.context.buffer.borrow().len()
    }

    #[inline]
    pub fn write(self, bytes: &[u8]) {
        if !self.context.heap.has_room_for(self.len() + bytes.len()) {
            self.lua.push_bytes("not enough memory");
            self.lua.raise();
        }
        self.context.buffer.borrow_mut().extend_from_slice(bytes);
    }

    fn format(self, message: Arguments) {
        use std::io::Write;
        let written = self.context.buffer.borrow_mut().write_fmt(message);
        written.expect("a vector takes any bytes");
    }

    /// Pushes the string.
    #[inline]
    pub fn finish(self) {
        // SAFETY: nothing writes to the buffer while Lua copies it. A guard could not be used,
        // as running out of memory would leave it borrowed for good.
        let bytes: &[u8] = unsafe { &*self.context.buffer.as_ptr() };
        self.lua.push_bytes(bytes);
    }
}
