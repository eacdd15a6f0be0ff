//! `struct`: Lua values to and from C-like binary records.

use std::ffi::c_int;

use crate::stack::Lua;

const MAX_INTEGER_BYTES: usize = 32;
const MAX_ALIGNMENT: usize = 8;

pub fn push_module(lua: Lua) {
    lua.push_table(0, 0);
    lua.set_functions(&[("pack", pack), ("unpack", unpack), ("size", size)]);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// A string of the field's size or, if that is zero, of any size.
    Characters,
    ZeroTerminated,
}

#[derive(Clone, Copy)]
struct Field {
    kind: Kind,
    size: usize,
    alignment: usize,
    big_endian: bool,
}

impl Field {
    fn padding(self, offset: usize) -> usize {
        offset.wrapping_neg() & (self.alignment - 1)
    }

    /// Where the field keeps its byte of the given significance.
    fn place(self, significance: usize) -> usize {
        if self.big_endian {
            self.size - 1 - significance
        } else {
            significance
        }
    }

    fn encode(self, number: f64) -> [u8; MAX_INTEGER_BYTES] {
        let bits = match (self.kind, self.size) {
            (Kind::Float, 4) => (number as f32).to_bits().into(),
            (Kind::Float, _) => number.to_bits(),
            _ if number < 0.0 => number as i64 as u64,
            _ => number as u64,
        };
        let mut bytes = [0; MAX_INTEGER_BYTES];
        for (significance, byte) in (0..self.size).zip(bits.to_le_bytes()) {
            bytes[self.place(significance)] = byte;
        }
        bytes
    }

    fn decode(self, bytes: &[u8]) -> f64 {
        let width = self.size.min(8);
        let from_highest = (0..width).rev().map(|index| bytes[self.place(index)]);
        let bits = from_highest.fold(0, |bits, byte| bits << 8 | u64::from(byte));
        match (self.kind, width) {
            (Kind::Float, 4) => f32::from_bits(bits as u32).into(),
            (Kind::Float, _) => f64::from_bits(bits),
            (Kind::Signed, 1..) => {
                let unused_bits = 64 - 8 * width;
                ((bits << unused_bits) as i64 >> unused_bits) as f64
            }
            _ => bits as f64,
        }
    }
}

/// The fields of the format string in the first argument.
struct Format<'a> {
    lua: Lua,
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
}

impl Format<'_> {
    fn new(lua: Lua) -> Self {
        Self {
            lua,
            rest: lua.check_text(1),
            big_endian: cfg!(target_endian = "big"),
            alignment: 1,
        }
    }

    fn number(&mut self) -> Option<usize> {
        let mut number = None;
        while let [digit @ b'0'..=b'9', rest @ ..] = self.rest {
            let value = number.unwrap_or(0) * 10 + usize::from(digit - b'0');
            if value > i32::MAX as usize {
                self.lua.fail(format_args!("integral size overflow"));
            }
            (number, self.rest) = (Some(value), rest);
        }
        number
    }

    fn integer_size(&mut self, option: u8) -> usize {
        let size = match option.to_ascii_lowercase() {
            b'b' => 1,
            b'h' => 2,
            b'i' => self.number().unwrap_or(4),
            _ => 8,
        };
        if size > MAX_INTEGER_BYTES {
            self.lua.fail(format_args!(
                "integral size {size} is larger than limit of {MAX_INTEGER_BYTES}"
            ));
        }
        size
    }

    fn apply_control(&mut self, option: u8) {
        match option {
            b' ' => {}
            b'>' | b'<' => self.big_endian = option == b'>',
            b'!' => {
                let alignment = self.number().unwrap_or(MAX_ALIGNMENT);
                if !alignment.is_power_of_two() {
                    self.lua
                        .fail(format_args!("alignment {alignment} is not a power of 2"));
                }
                self.alignment = alignment;
            }
            _ => {
                let message = format_args!("invalid format option '{}'", option.escape_ascii());
                self.lua.fail_argument(1, message);
            }
        }
    }
}

impl Iterator for Format<'_> {
    type Item = Field;

    fn next(&mut self) -> Option<Field> {
        let (kind, size) = loop {
            match *self.rest.split_off_first()? {
                option @ (b'b' | b'h' | b'i' | b'l') => {
                    break (Kind::Signed, self.integer_size(option));
                }
                option @ (b'B' | b'H' | b'I' | b'L' | b'T') => {
                    break (Kind::Unsigned, self.integer_size(option));
                }
                b'f' => break (Kind::Float, 4),
                b'd' => break (Kind::Float, 8),
                b'x' => break (Kind::Padding, 1),
                b'c' => break (Kind::Characters, self.number().unwrap_or(1)),
                b's' => break (Kind::ZeroTerminated, 0),
                option => self.apply_control(option),
            }
        };
        Some(Field {
            kind,
            size,
            alignment: match kind {
                Kind::Characters => 1,
                _ => size.clamp(1, self.alignment),
            },
            big_endian: self.big_endian,
        })
    }
}

extern "C" fn pack(lua: Lua) -> c_int {
    let out = lua.buffer();
    let mut position = 1;
    for field in Format::new(lua) {
        out.write(&[0; MAX_INTEGER_BYTES][..field.padding(out.len())]);
        if field.kind == Kind::Padding {
            out.write(&[0]);
            continue;
        }
        position += 1;
        match field.kind {
            Kind::ZeroTerminated => {
                out.write(lua.check_text(position));
                out.write(&[0]);
            }
            Kind::Characters if field.size == 0 => out.write(lua.check_text(position)),
            Kind::Characters => match lua.check_text(position).get(..field.size) {
                Some(text) => out.write(text),
                // Redis names the argument after the short one.
                None => lua.fail_argument(position + 1, format_args!("string too short")),
            },
            _ => out.write(&field.encode(lua.check_number(position))[..field.size]),
        }
    }
    out.finish();
    1
}

extern "C" fn unpack(lua: Lua) -> c_int {
    let format = Format::new(lua);
    let data = lua.check_text(2);
    let mut offset = match lua.optional_integer(3).unwrap_or(1) {
        start @ 1.. => start as usize - 1,
        _ => lua.fail_argument(3, format_args!("offset must be 1 or greater")),
    };
    let read = |offset: usize, size| match data.get(offset..).and_then(|rest| rest.get(..size)) {
        Some(bytes) => bytes,
        None => lua.fail_argument(2, format_args!("data string too short")),
    };

    let arguments = lua.top();
    for mut field in format {
        if !lua.reserve(2) {
            lua.fail(format_args!("stack overflow (too many results)"));
        }
        offset += field.padding(offset);
        let bytes = read(offset, field.size);
        match field.kind {
            Kind::Padding => {}
            Kind::ZeroTerminated => {
                let Some(len) = memchr::memchr(0, &data[offset..]) else {
                    lua.fail(format_args!("unfinished string in data"));
                };
                lua.push_bytes(read(offset, len));
                field.size = len + 1;
            }
            Kind::Characters if field.size == 0 => {
                if lua.top() == arguments || !lua.is_numeric(-1) {
                    lua.fail(format_args!("format 'c0' needs a previous size"));
                }
                field.size = lua.check_integer(-1) as usize;
                lua.pop(1);
                lua.push_bytes(read(offset, field.size));
            }
            Kind::Characters => lua.push_bytes(bytes),
            _ => lua.push_number(field.decode(bytes)),
        }
        offset += field.size;
    }
    lua.push_number(offset as f64 + 1.0);
    lua.top() - arguments
}

extern "C" fn size(lua: Lua) -> c_int {
    let size = Format::new(lua).fold(0, |offset, field| match (field.kind, field.size) {
        (Kind::ZeroTerminated, _) => {
            lua.fail_argument(1, format_args!("option 's' has no fixed size"));
        }
        (Kind::Characters, 0) => {
            lua.fail_argument(1, format_args!("option 'c0' has no fixed size"));
        }
        _ => offset + field.padding(offset) + field.size,
    });
    lua.push_number(size as f64);
    1
}
