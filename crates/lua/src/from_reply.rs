//! Builds Lua values from a command's reply, while the command writes it.
//!
//! The command's own frames are on the stack meanwhile, so nothing here may raise a Lua error.
//! A reply that Lua cannot hold is dropped and reported once the command has returned.

use std::ffi::c_int;

use minium_resp::{Aggregate, Protocol, Sink};
use smallvec::SmallVec;

use crate::api::COUNTED_FIELD;
use crate::context::Context;
use crate::stack::{Lua, MAX_STRING_BYTES, MAX_TABLE_LEN, Type};

/// Stack space for one aggregate and the most deeply wrapped value in it.
const SLOTS_PER_LEVEL: c_int = 10;

/// An aggregate that is being filled. Its table is on the stack.
struct Open {
    aggregate: Aggregate,
    filled: usize,
    expected: Option<usize>,
}

pub struct Builder<'a> {
    lua: Lua,
    context: &'a Context,
    open: SmallVec<Open, 4>,
    is_error: bool,
    overflowed: bool,
}

impl<'a> Builder<'a> {
    /// Starts on an empty stack.
    #[inline]
    pub fn new(lua: Lua, context: &'a Context) -> Self {
        Self {
            lua,
            context,
            open: SmallVec::new(),
            is_error: false,
            overflowed: false,
        }
    }

    /// Leaves one value on the stack, and tells whether it is anything but an error.
    #[inline]
    pub fn finish(self) -> bool {
        if self.overflowed {
            self.lua.set_top(0);
            self.lua.push_tagged("err", b"ERR not enough memory");
            self.context.untidy.set(true);
            return false;
        }
        if self.is_error {
            self.lua
                .set_field(COUNTED_FIELD, || self.lua.push_bool(true));
        }
        self.lua.set_top(1);
        !self.is_error
    }

    /// Adds the value that `push` pushes, which takes about `bytes` of memory.
    #[inline]
    fn add(&mut self, bytes: usize, push: impl FnOnce(Lua)) {
        if self.admit(bytes) {
            push(self.lua);
            if !self.open.is_empty() {
                self.store();
            }
        }
    }

    #[inline]
    fn admit(&mut self, bytes: usize) -> bool {
        self.overflowed |= bytes > MAX_STRING_BYTES || !self.context.heap.has_room_for(bytes);
        !self.overflowed
    }

    /// Moves the value on top into its aggregate, and so on for each aggregate that this completes.
    fn store(&mut self) {
        let lua = self.lua;
        while let Some(open) = self.open.last_mut() {
            open.filled += 1;
            if open.filled > MAX_TABLE_LEN {
                self.overflowed = true;
                return;
            }
            match open.aggregate {
                Aggregate::Array | Aggregate::Push => lua.set_element(-2, open.filled as c_int),
                Aggregate::Set => {
                    lua.push_bool(true);
                    set_pair(lua);
                }
                Aggregate::Map if open.filled % 2 == 0 => set_pair(lua),
                Aggregate::Map => {}
            }
            if Some(open.filled) != open.expected {
                return;
            }
            self.close();
        }
    }

    fn close(&mut self) {
        let closed = self.open.pop().map(|open| open.aggregate);
        if matches!(closed, Some(Aggregate::Map | Aggregate::Set)) {
            self.lua.set(-3);
        }
    }
}

/// Stores a pair, unless its key is one that no table can have.
fn set_pair(lua: Lua) {
    if lua.kind(-2) == Type::Nil {
        lua.pop(2);
    } else {
        lua.set(-3);
    }
}

impl Sink for Builder<'_> {
    fn status(&mut self, text: &[u8]) {
        self.add(text.len(), |lua| lua.push_tagged("ok", text));
    }

    fn error(&mut self, message: &[u8]) {
        self.is_error |= self.open.is_empty();
        self.add(message.len(), |lua| lua.push_tagged("err", message));
    }

    fn int(&mut self, value: i64) {
        self.add(0, |lua| lua.push_number(value as f64));
    }

    fn bulk(&mut self, bytes: &[u8]) {
        self.add(bytes.len(), |lua| lua.push_bytes(bytes));
    }

    fn null(&mut self) {
        match self.context.protocol.get() {
            Protocol::Resp2 => self.boolean(false),
            Protocol::Resp3 => self.add(0, Lua::push_nil),
        }
    }

    fn double(&mut self, value: f64) {
        self.add(0, |lua| {
            lua.push_table(0, 1);
            lua.set_field("double", || lua.push_number(value));
        });
    }

    fn boolean(&mut self, value: bool) {
        self.add(0, |lua| lua.push_bool(value));
    }

    fn big_number(&mut self, digits: &[u8]) {
        self.add(digits.len(), |lua| lua.push_tagged("big_number", digits));
    }

    fn verbatim(&mut self, format: &[u8; 3], text: &[u8]) {
        self.add(text.len(), |lua| {
            lua.push_table(0, 1);
            lua.set_field("verbatim_string", || {
                lua.push_tagged("string", text);
                lua.set_field("format", || lua.push_bytes(format));
            });
        });
    }

    fn begin(&mut self, aggregate: Aggregate, len: Option<usize>) {
        let lua = self.lua;
        let capacity = len.unwrap_or(0);
        self.overflowed |= capacity > MAX_TABLE_LEN || !lua.reserve(SLOTS_PER_LEVEL);
        if !self.admit(capacity.saturating_mul(size_of::<f64>())) {
            return;
        }
        let is_map = aggregate == Aggregate::Map;
        match aggregate {
            Aggregate::Array | Aggregate::Push => lua.push_table(capacity as c_int, 0),
            Aggregate::Map | Aggregate::Set => {
                lua.push_table(0, 1);
                lua.push_bytes(if is_map { "map" } else { "set" });
                lua.push_table(0, capacity as c_int);
            }
        }
        self.open.push(Open {
            aggregate,
            filled: 0,
            expected: len.map(|len| if is_map { len * 2 } else { len }),
        });
        if len == Some(0) {
            self.end();
        }
    }

    fn end(&mut self) {
        if !self.overflowed {
            self.close();
            self.store();
        }
    }
}
