//! `cjson.encode`.

use std::ffi::c_int;

use minium_text::NumberText;

use super::{ARRAY_MARK, Config, Switch, check_one_argument, config};
use crate::stack::{Buffer, Lua, Type};

const SLOTS_PER_LEVEL: c_int = 4;

pub extern "C" fn encode(lua: Lua) -> c_int {
    check_one_argument(lua);
    let encoder = Encoder {
        lua,
        config: config(lua).get(),
        out: lua.buffer(),
    };
    encoder.value(0);
    encoder.out.finish();
    1
}

struct Encoder<'a> {
    lua: Lua,
    config: Config,
    out: Buffer<'a>,
}

impl Encoder<'_> {
    /// Writes the value on top, and leaves it there.
    fn value(&self, depth: i64) {
        let lua = self.lua;
        match lua.kind(-1) {
            Type::String => self.string(lua.check_text(-1)),
            Type::Number => self.number(lua.number(-1)),
            Type::Boolean if lua.is_true(-1) => self.out.write(b"true"),
            Type::Boolean => self.out.write(b"false"),
            Type::Nil | Type::Pointer => self.out.write(b"null"),
            Type::Table => self.table(depth + 1),
            other => self.refuse(other, "type not supported"),
        }
    }

    fn table(&self, depth: i64) {
        let lua = self.lua;
        if depth > self.config.encode_max_depth
            || lua.context().is_stack_exhausted()
            || !lua.reserve(SLOTS_PER_LEVEL)
        {
            lua.fail(format_args!(
                "Cannot serialise, excessive nesting ({depth})"
            ));
        }
        match self.array_len() {
            Some(len) => self.array(len, depth),
            None => self.object(depth),
        }
    }

    /// The largest key of the table on top, if all are positive integers and not too far apart.
    fn array_len(&self) -> Option<c_int> {
        let lua = self.lua;
        let table = lua.top();
        if lua.push_metatable(table) {
            lua.get_field(table + 1, ARRAY_MARK);
            let is_marked = lua.is_true(-1);
            lua.set_top(table);
            if is_marked {
                return Some(lua.len(table) as c_int);
            }
        }

        let (count, largest) = lua.positions(table)?;
        let Config {
            sparse_ratio: ratio,
            sparse_safe: safe,
            ..
        } = self.config;
        if ratio > 0 && i64::from(largest) > safe.max(i64::from(count) * ratio) {
            if self.config.sparse_as_object == Switch::Off {
                self.refuse(Type::Table, "excessively sparse array");
            }
            return None;
        }
        (largest > 0).then_some(largest)
    }

    fn array(&self, len: c_int, depth: i64) {
        self.out.write(b"[");
        for position in 1..=len {
            if position > 1 {
                self.out.write(b",");
            }
            self.lua.get_element(-1, position);
            self.value(depth);
            self.lua.pop(1);
        }
        self.out.write(b"]");
    }

    fn object(&self, depth: i64) {
        let lua = self.lua;
        let mut is_first = true;
        self.out.write(b"{");
        lua.push_nil();
        while lua.next(-2) {
            if !is_first {
                self.out.write(b",");
            }
            is_first = false;
            match lua.kind(-2) {
                Type::String => self.string(lua.check_text(-2)),
                Type::Number => {
                    self.out.write(b"\"");
                    self.number(lua.number(-2));
                    self.out.write(b"\"");
                }
                other => self.refuse(other, "table key must be a number or string"),
            }
            self.out.write(b":");
            self.value(depth);
            lua.pop(1);
        }
        self.out.write(b"}");
    }

    fn string(&self, mut text: &[u8]) {
        let needs_escape = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\' | b'/' | 0x7f);
        self.out.write(b"\"");
        while let Some(index) = text.iter().position(needs_escape) {
            self.out.write(&text[..index]);
            match text[index] {
                0x08 => self.out.write(b"\\b"),
                b'\t' => self.out.write(b"\\t"),
                b'\n' => self.out.write(b"\\n"),
                0x0c => self.out.write(b"\\f"),
                b'\r' => self.out.write(b"\\r"),
                byte @ (b'"' | b'\\' | b'/') => self.out.write(&[b'\\', byte]),
                byte => {
                    let digit = |value: u8| b"0123456789abcdef"[usize::from(value)];
                    self.out.write(b"\\u00");
                    self.out.write(&[digit(byte >> 4), digit(byte & 15)]);
                }
            }
            text = &text[index + 1..];
        }
        self.out.write(text);
        self.out.write(b"\"");
    }

    fn number(&self, number: f64) {
        if !number.is_finite() {
            match self.config.encode_invalid_numbers {
                Switch::Off => self.refuse(Type::Number, "must not be NaN or Inf"),
                Switch::Null => return self.out.write(b"null"),
                Switch::On if number.is_nan() => return self.out.write(b"nan"),
                Switch::On => {}
            }
        }
        let (integer, precision) = (number as i64, self.config.precision);
        if (integer as f64).to_bits() == number.to_bits()
            && integer.unsigned_abs() < 10u64.pow(precision as u32)
        {
            return self.out.write(&NumberText::int(integer));
        }
        let mut text = [0u8; 32];
        let (start, format) = (text.as_mut_ptr().cast(), c"%.*g".as_ptr());
        // SAFETY: the arguments match the format, and the size is the array's.
        let len = unsafe { libc::snprintf(start, text.len(), format, precision as c_int, number) };
        self.out.write(&text[..len as usize]);
    }

    fn refuse(&self, kind: Type, reason: &str) -> ! {
        let kind = kind.name();
        self.lua
            .fail(format_args!("Cannot serialise {kind}: {reason}"))
    }
}
