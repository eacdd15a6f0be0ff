//! `cmsgpack`.

use std::ffi::c_int;

use crate::stack::{Buffer, Lua, Type};

/// Tables below this depth are packed as nil, which ends cycles.
const MAX_PACK_DEPTH: u32 = 16;
/// A length in the input is only a claim, so no more than this is set aside for it.
const MAX_PRESIZED_ELEMENTS: usize = 64;
const SLOTS_PER_LEVEL: c_int = 4;

const FIX_MAP: u8 = 0x80;
const FIX_ARRAY: u8 = 0x90;
const FIX_STRING: u8 = 0xa0;
const NIL: u8 = 0xc0;
const FALSE: u8 = 0xc2;
const TRUE: u8 = 0xc3;
const FLOAT_32: u8 = 0xca;
const FLOAT_64: u8 = 0xcb;
// Each of these is followed by the markers of its wider forms, each twice the width of the last.
const UINT_8: u8 = 0xcc;
const INT_8: u8 = 0xd0;
const STRING_8: u8 = 0xd9;
const ARRAY_16: u8 = 0xdc;
const MAP_16: u8 = 0xde;
const FIX_NEGATIVE: u8 = 0xe0;

pub fn push_module(lua: Lua) {
    lua.push_table(0, 0);
    lua.set_functions(&[
        ("pack", pack),
        ("unpack", unpack),
        ("unpack_one", unpack_one),
        ("unpack_limit", unpack_limit),
    ]);
    lua.set_field("_NAME", || lua.push_bytes("cmsgpack"));
    lua.set_field("_VERSION", || lua.push_bytes("lua-cmsgpack 0.4.0"));
}

extern "C" fn pack(lua: Lua) -> c_int {
    if lua.top() == 0 {
        lua.fail_argument(0, format_args!("MessagePack pack needs input."));
    }
    let packer = Packer {
        lua,
        out: lua.buffer(),
    };
    for position in 1..=lua.top() {
        packer.value(position, 0);
    }
    packer.out.finish();
    1
}

struct Packer<'a> {
    lua: Lua,
    out: Buffer<'a>,
}

impl Packer<'_> {
    fn value(&self, index: c_int, depth: u32) {
        let lua = self.lua;
        match lua.kind(index) {
            Type::String => {
                let text = lua.check_text(index);
                match text.len() {
                    len @ ..32 => self.out.write(&[FIX_STRING | len as u8]),
                    len => self.unsigned(STRING_8, 1, len as u64),
                }
                self.out.write(text);
            }
            Type::Number => self.number(lua.number(index)),
            Type::Boolean if lua.is_true(index) => self.out.write(&[TRUE]),
            Type::Boolean => self.out.write(&[FALSE]),
            Type::Table if depth < MAX_PACK_DEPTH => self.table(index, depth + 1),
            _ => self.out.write(&[NIL]),
        }
    }

    fn table(&self, table: c_int, depth: u32) {
        let lua = self.lua;
        let top = lua.top();
        match lua.positions(table) {
            Some((len, largest)) if len == largest => {
                self.header(FIX_ARRAY, ARRAY_16, len as usize);
                for position in 1..=len {
                    lua.get_element(table, position);
                    self.value(top + 1, depth);
                    lua.pop(1);
                }
            }
            _ => {
                self.header(FIX_MAP, MAP_16, lua.count_pairs(table));
                lua.push_nil();
                while lua.next(table) {
                    self.value(top + 1, depth);
                    self.value(top + 2, depth);
                    lua.pop(1);
                }
            }
        }
    }

    fn header(&self, fixed: u8, wide: u8, len: usize) {
        match len {
            ..16 => self.out.write(&[fixed | len as u8]),
            _ => self.unsigned(wide, 2, len as u64),
        }
    }

    fn number(&self, number: f64) {
        let integer = number as i64;
        if integer as f64 != number || integer == i64::MAX {
            if f64::from(number as f32) == number {
                self.marked(FLOAT_32, 4, (number as f32).to_bits().into());
            } else {
                self.marked(FLOAT_64, 8, number.to_bits());
            }
        } else if (-32..128).contains(&integer) {
            self.out.write(&[integer as u8]);
        } else if integer > 0 {
            self.unsigned(UINT_8, 1, integer as u64);
        } else {
            let bits = 65 - integer.leading_ones();
            self.narrowest(INT_8, 1, bits, integer as u64);
        }
    }

    fn unsigned(&self, marker: u8, width: u32, value: u64) {
        self.narrowest(marker, width, 64 - value.leading_zeros(), value);
    }

    /// Writes a value of `bits` bits in the narrowest form of a family.
    fn narrowest(&self, mut marker: u8, mut width: u32, bits: u32, value: u64) {
        while width * 8 < bits {
            marker += 1;
            width *= 2;
        }
        self.marked(marker, width, value);
    }

    fn marked(&self, marker: u8, width: u32, value: u64) {
        self.out.write(&[marker]);
        self.out.write(&value.to_be_bytes()[8 - width as usize..]);
    }
}

extern "C" fn unpack(lua: Lua) -> c_int {
    unpack_from(lua, 0, 0)
}

extern "C" fn unpack_one(lua: Lua) -> c_int {
    unpack_from(lua, lua.optional_integer(2).unwrap_or(0), 1)
}

extern "C" fn unpack_limit(lua: Lua) -> c_int {
    let limit = lua.check_integer(2);
    unpack_from(lua, lua.optional_integer(3).unwrap_or(0), limit)
}

/// Without an offset or a limit, returns every value. Otherwise the values follow the offset at
/// which to go on, or -1 at the end.
fn unpack_from(lua: Lua, offset: i64, limit: i64) -> c_int {
    let input = lua.check_text(1);
    let len = input.len();
    if offset < 0 || limit < 0 {
        lua.fail(format_args!(
            "Invalid request to unpack with offset of {offset} and limit of {len}."
        ));
    }
    let Some(rest) = input.get(offset as usize..) else {
        lua.fail(format_args!(
            "Start offset {offset} greater than input length {len}."
        ));
    };
    let everything = offset == 0 && limit == 0;
    let mut unpacker = Unpacker { lua, rest };
    let mut count = 0;
    while !unpacker.rest.is_empty() && (everything || i64::from(count) < limit) {
        unpacker.reserve();
        unpacker.value();
        count += 1;
    }
    if everything {
        return count;
    }
    lua.push_number(match unpacker.rest.len() {
        0 => -1.0,
        left => (len - left) as f64,
    });
    lua.insert(-count - 1);
    count + 1
}

struct Unpacker<'a> {
    lua: Lua,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    fn value(&mut self) {
        let lua = self.lua;
        let marker = self.take(1)[0];
        match marker {
            ..FIX_MAP => lua.push_number(marker.into()),
            FIX_MAP..FIX_ARRAY => self.map((marker - FIX_MAP).into()),
            FIX_ARRAY..FIX_STRING => self.array((marker - FIX_ARRAY).into()),
            FIX_STRING..NIL => lua.push_bytes(self.take((marker - FIX_STRING).into())),
            NIL => lua.push_nil(),
            FALSE | TRUE => lua.push_bool(marker == TRUE),
            FLOAT_32 => lua.push_number(f32::from_bits(self.unsigned(4) as u32).into()),
            FLOAT_64 => lua.push_number(f64::from_bits(self.unsigned(8))),
            UINT_8..INT_8 => lua.push_number(self.unsigned(1 << (marker - UINT_8)) as f64),
            INT_8..=0xd3 => {
                let width = 1 << (marker - INT_8);
                let unused_bits = 64 - 8 * width;
                let aligned = (self.unsigned(width) << unused_bits) as i64;
                lua.push_number((aligned >> unused_bits) as f64);
            }
            STRING_8..ARRAY_16 => {
                let len = self.unsigned(1 << (marker - STRING_8));
                lua.push_bytes(self.take(len as usize));
            }
            ARRAY_16..MAP_16 => {
                let len = self.unsigned(2 << (marker - ARRAY_16));
                self.array(len as usize);
            }
            MAP_16..FIX_NEGATIVE => {
                let len = self.unsigned(2 << (marker - MAP_16));
                self.map(len as usize);
            }
            FIX_NEGATIVE.. => lua.push_number((marker as i8).into()),
            _ => lua.fail(format_args!("Bad data format in input.")),
        }
    }

    fn array(&mut self, len: usize) {
        self.reserve();
        let presized = len.min(MAX_PRESIZED_ELEMENTS);
        self.lua.push_table(presized as c_int, 0);
        for position in 1..=len {
            self.value();
            self.lua.set_element(-2, position as c_int);
        }
    }

    fn map(&mut self, len: usize) {
        self.reserve();
        let presized = len.min(MAX_PRESIZED_ELEMENTS);
        self.lua.push_table(0, presized as c_int);
        for _ in 0..len {
            self.value();
            self.value();
            self.lua.set(-3);
        }
    }

    fn reserve(&self) {
        if self.lua.context().is_stack_exhausted() || !self.lua.reserve(SLOTS_PER_LEVEL) {
            self.lua.fail(format_args!(
                "stack overflow (too many return values at once; \
                 use unpack_one or unpack_limit instead.)"
            ));
        }
    }

    fn unsigned(&mut self, width: usize) -> u64 {
        let bytes = self.take(width).iter();
        bytes.fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    #[inline]
    fn take(&mut self, len: usize) -> &'a [u8] {
        match self.rest.split_off(..len) {
            Some(bytes) => bytes,
            None => self.lua.fail(format_args!("Missing bytes in input.")),
        }
    }
}
