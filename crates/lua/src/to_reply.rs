//! Writes a script's result as a reply. Only raw accesses are made, so no Lua code runs.

use std::ffi::c_int;

use minium_resp::{Protocol, Reply};

use crate::context::Context;
use crate::sandbox::slot;
use crate::stack::{Lua, Type};

const MAX_DEPTH: usize = 1000;
const SLOTS_PER_LEVEL: c_int = 6;
/// What a value is taken to cost in the reply, beside its text.
const VALUE_BYTES: usize = 16;

/// Writes the value on top of the main stack.
#[inline]
pub fn write(lua: Lua, context: &Context, reply: &mut Reply) {
    let mut writer = Writer {
        lua,
        protocol: context.protocol.get(),
        budget: context.heap.limit(),
    };
    writer.value(reply, 0);
}

struct Writer {
    lua: Lua,
    protocol: Protocol,
    /// Bytes that the reply may still take. Tables that share their parts could make it endless.
    budget: usize,
}

impl Writer {
    /// Writes the value on top, and pops it.
    fn value(&mut self, reply: &mut Reply, depth: usize) {
        let lua = self.lua;
        let index = lua.top();
        self.budget = self.budget.saturating_sub(VALUE_BYTES);
        match lua.kind(index) {
            _ if self.budget == 0 => reply.error("ERR reached lua stack limit"),
            Type::String => reply.bulk(self.text(index)),
            Type::Number => reply.int(truncate(lua.number(index))),
            Type::Boolean if self.protocol == Protocol::Resp3 => reply.boolean(lua.is_true(index)),
            Type::Boolean if lua.is_true(index) => reply.int(1),
            Type::Table => self.table(reply, index, depth + 1),
            _ => reply.null(),
        }
        lua.set_top(index - 1);
    }

    fn table(&mut self, reply: &mut Reply, table: c_int, depth: usize) {
        let lua = self.lua;
        if depth >= MAX_DEPTH || !lua.reserve(SLOTS_PER_LEVEL) {
            self.budget = 0;
            reply.error("ERR reached lua stack limit");
        } else if self.field(table, slot::ERR, Type::String) {
            reply.error(self.text(-1));
        } else if self.field(table, slot::OK, Type::String) {
            reply.status(self.text(-1));
        } else if self.field(table, slot::DOUBLE, Type::Number) {
            reply.double(lua.number(-1));
        } else if self.field(table, slot::BIG_NUMBER, Type::String) {
            let unbroken = |&byte| if b"\r\n".contains(&byte) { b' ' } else { byte };
            reply.big_number(&self.text(-1).iter().map(unbroken).collect::<Vec<_>>());
        } else if let Some((format, text)) = self.verbatim(table) {
            reply.verbatim(&format, text);
        } else if self.field(table, slot::MAP, Type::Table) {
            reply.map(lua.count_pairs(lua.top()));
            self.pairs(reply, depth, true);
        } else if self.field(table, slot::SET, Type::Table) {
            reply.set(lua.count_pairs(lua.top()));
            self.pairs(reply, depth, false);
        } else {
            self.array(reply, table, depth);
        }
    }

    /// An array ends at its first nil.
    fn array(&mut self, reply: &mut Reply, table: c_int, depth: usize) {
        let lua = self.lua;
        let is_present = |position: &c_int| {
            lua.get_element(table, *position);
            let kind = lua.kind(-1);
            lua.pop(1);
            kind != Type::Nil
        };
        let len = (1..).take_while(is_present).count();
        reply.array(len);
        for position in 1..=len as c_int {
            lua.get_element(table, position);
            self.value(reply, depth);
        }
    }

    fn pairs(&mut self, reply: &mut Reply, depth: usize, with_values: bool) {
        let lua = self.lua;
        lua.push_nil();
        while lua.next(-2) {
            lua.push_copy(-2);
            self.value(reply, depth);
            if with_values {
                self.value(reply, depth);
            } else {
                lua.pop(1);
            }
        }
    }

    fn verbatim<'a>(&mut self, table: c_int) -> Option<([u8; 3], &'a [u8])> {
        let lua = self.lua;
        if !self.field(table, slot::VERBATIM, Type::Table) {
            return None;
        }
        let parts = lua.top();
        let format = (lua.get_field(parts, "format") == Type::String).then(|| self.text(-1))?;
        let text = (lua.get_field(parts, "string") == Type::String).then(|| self.text(-1))?;
        let padded = std::array::from_fn(|index| format.get(index).copied().unwrap_or(b' '));
        Some((padded, text))
    }

    /// Pushes the field named in slot `name`, if it is of that kind.
    #[inline]
    fn field(&self, table: c_int, name: c_int, kind: Type) -> bool {
        self.lua.push_copy(name);
        self.lua.get(table);
        let found = self.lua.kind(-1) == kind;
        if !found {
            self.lua.pop(1);
        }
        found
    }

    fn text<'a>(&mut self, index: c_int) -> &'a [u8] {
        let text = self.lua.text(index).unwrap_or_default();
        self.budget = self.budget.saturating_sub(text.len());
        text
    }
}

/// Drops the fraction. What does not fit becomes the smallest integer, as it does in Redis.
fn truncate(number: f64) -> i64 {
    if number.abs() < -(i64::MIN as f64) {
        number as i64
    } else {
        i64::MIN
    }
}
