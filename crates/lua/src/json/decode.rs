//! `cjson.decode`.

use std::ffi::c_int;
use std::ptr;

use super::{ARRAY_MARK, Config, Switch, check_one_argument, config};
use crate::stack::{Buffer, Lua};

const SLOTS_PER_LEVEL: c_int = 6;
/// Integers of this many digits are exact as doubles.
const MAX_EXACT_DIGITS: usize = 15;

pub extern "C" fn decode(lua: Lua) -> c_int {
    check_one_argument(lua);
    let text = lua.check_text(1);
    if matches!(text, [0, _, ..] | [_, 0, ..]) {
        lua.fail(format_args!(
            "JSON parser does not support UTF-16 or UTF-32"
        ));
    }
    let mut decoder = Decoder {
        lua,
        config: config(lua).get(),
        text,
        position: 0,
        token_start: 0,
    };
    let first = decoder.token();
    decoder.value(first, 0);
    decoder.expect(Token::End, "the end");
    1
}

/// Reading a token that is a whole value pushes that value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Token {
    ObjectBegin,
    ObjectEnd,
    ArrayBegin,
    ArrayEnd,
    String,
    Number,
    Boolean,
    Null,
    Colon,
    Comma,
    End,
    Invalid(&'static str),
}

impl Token {
    fn name(self) -> &'static str {
        match self {
            Self::ObjectBegin => "T_OBJ_BEGIN",
            Self::ObjectEnd => "T_OBJ_END",
            Self::ArrayBegin => "T_ARR_BEGIN",
            Self::ArrayEnd => "T_ARR_END",
            Self::String => "T_STRING",
            Self::Number => "T_NUMBER",
            Self::Boolean => "T_BOOLEAN",
            Self::Null => "T_NULL",
            Self::Colon => "T_COLON",
            Self::Comma => "T_COMMA",
            Self::End => "T_END",
            Self::Invalid(problem) => problem,
        }
    }
}

struct Decoder<'a> {
    lua: Lua,
    config: Config,
    /// A Lua string, so a zero byte follows it.
    text: &'a [u8],
    position: usize,
    token_start: usize,
}

impl<'a> Decoder<'a> {
    fn value(&mut self, token: Token, depth: i64) {
        match token {
            Token::String | Token::Number | Token::Boolean | Token::Null => {}
            Token::ObjectBegin => self.object(depth + 1),
            Token::ArrayBegin => self.array(depth + 1),
            _ => self.refuse(token, "value"),
        }
    }

    fn object(&mut self, depth: i64) {
        self.descend(depth);
        let mut token = self.token();
        if token == Token::ObjectEnd {
            return;
        }
        loop {
            if token != Token::String {
                self.refuse(token, "object key string");
            }
            self.expect(Token::Colon, "colon");
            token = self.token();
            self.value(token, depth);
            self.lua.set(-3);
            match self.token() {
                Token::ObjectEnd => return,
                Token::Comma => token = self.token(),
                other => self.refuse(other, "comma or object end"),
            }
        }
    }

    fn array(&mut self, depth: i64) {
        let lua = self.lua;
        self.descend(depth);
        if self.config.mark_arrays == Switch::On {
            lua.push_table(0, 1);
            lua.set_field(ARRAY_MARK, || lua.push_bool(true));
            lua.set_metatable(-2);
        }
        let mut token = self.token();
        if token == Token::ArrayEnd {
            return;
        }
        for position in 1.. {
            self.value(token, depth);
            lua.set_element(-2, position);
            match self.token() {
                Token::ArrayEnd => return,
                Token::Comma => token = self.token(),
                other => self.refuse(other, "comma or array end"),
            }
        }
    }

    /// Pushes the table of a nested object or array.
    fn descend(&self, depth: i64) {
        let (lua, position) = (self.lua, self.position);
        if depth > self.config.decode_max_depth
            || lua.context().is_stack_exhausted()
            || !lua.reserve(SLOTS_PER_LEVEL)
        {
            lua.fail(format_args!(
                "Found too many nested data structures ({depth}) at character {position}"
            ));
        }
        lua.push_table(0, 0);
    }

    fn expect(&mut self, expected: Token, description: &str) {
        let token = self.token();
        if token != expected {
            self.refuse(token, description);
        }
    }

    fn refuse(&self, found: Token, expected: &str) -> ! {
        let (found, position) = (found.name(), self.token_start + 1);
        self.lua.fail(format_args!(
            "Expected {expected} but found {found} at character {position}"
        ))
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    fn token(&mut self) -> Token {
        while let [b' ' | b'\t' | b'\n' | b'\r', ..] = self.rest() {
            self.position += 1;
        }
        self.token_start = self.position;
        let lua = self.lua;
        let (token, len) = match self.rest() {
            [] | [0, ..] => (Token::End, 0),
            [b'{', ..] => (Token::ObjectBegin, 1),
            [b'}', ..] => (Token::ObjectEnd, 1),
            [b'[', ..] => (Token::ArrayBegin, 1),
            [b']', ..] => (Token::ArrayEnd, 1),
            [b':', ..] => (Token::Colon, 1),
            [b',', ..] => (Token::Comma, 1),
            [b'"', ..] => return self.string(),
            [b'-' | b'0'..=b'9', ..] => return self.number(),
            [b't', b'r', b'u', b'e', ..] => {
                lua.push_bool(true);
                (Token::Boolean, 4)
            }
            [b'f', b'a', b'l', b's', b'e', ..] => {
                lua.push_bool(false);
                (Token::Boolean, 5)
            }
            [b'n', b'u', b'l', b'l', ..] => {
                lua.push_pointer(ptr::null_mut());
                (Token::Null, 4)
            }
            rest if self.config.decode_invalid_numbers == Switch::On && is_beyond_json(rest) => {
                return self.number();
            }
            _ => (Token::Invalid("invalid token"), 0),
        };
        self.position += len;
        token
    }

    fn number(&mut self) -> Token {
        let rest = self.rest();
        if self.config.decode_invalid_numbers == Switch::Off && is_beyond_json(rest) {
            return Token::Invalid("invalid number");
        }
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_plain = (1..=MAX_EXACT_DIGITS).contains(&digits)
            && !matches!(rest.get(digits), Some(b'.' | b'e' | b'E' | b'x' | b'X'));
        let (number, len) = if is_plain {
            let values = rest[..digits].iter().map(|digit| u64::from(digit - b'0'));
            (values.fold(0, |sum, digit| sum * 10 + digit) as f64, digits)
        } else {
            let mut end = ptr::null_mut();
            // SAFETY: `strtod` stops at the zero byte after the text, if not before.
            let number = unsafe { libc::strtod(rest.as_ptr().cast(), &raw mut end) };
            (number, end.addr() - rest.as_ptr().addr())
        };
        if len == 0 {
            return Token::Invalid("invalid number");
        }
        self.position += len;
        self.lua.push_number(number);
        Token::Number
    }

    fn string(&mut self) -> Token {
        self.position += 1;
        let mut unescaped: Option<Buffer> = None;
        loop {
            let rest = self.rest();
            let len = memchr::memchr3(b'"', b'\\', 0, rest).unwrap_or(rest.len());
            self.position += len;
            let escape = match (rest.get(len), unescaped) {
                (Some(b'"'), None) => {
                    self.lua.push_bytes(&rest[..len]);
                    break;
                }
                (Some(b'"'), Some(out)) => {
                    out.write(&rest[..len]);
                    out.finish();
                    break;
                }
                (Some(b'\\'), _) => read_escape(self.rest()),
                _ => Err("unexpected end of string"),
            };
            let (character, escape_len) = match escape {
                Ok(escape) => escape,
                Err(problem) => {
                    self.token_start = self.position;
                    return Token::Invalid(problem);
                }
            };
            let out = *unescaped.get_or_insert_with(|| self.lua.buffer());
            out.write(&rest[..len]);
            out.write(character.encode_utf8(&mut [0; 4]).as_bytes());
            self.position += escape_len;
        }
        self.position += 1;
        Token::String
    }
}

/// The character that `text` starts by escaping, and the length of the escape.
fn read_escape(text: &[u8]) -> Result<(char, usize), &'static str> {
    let character = match text.get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\x08',
        Some(b't') => '\t',
        Some(b'n') => '\n',
        Some(b'f') => '\x0c',
        Some(b'r') => '\r',
        Some(b'u') => {
            let units = text.as_chunks().0.iter().map_while(read_code_unit);
            let character = char::decode_utf16(units).next().and_then(Result::ok);
            let character = character.ok_or("invalid unicode escape code")?;
            return Ok((character, 6 * character.len_utf16()));
        }
        _ => return Err("invalid escape code"),
    };
    Ok((character, 2))
}

fn read_code_unit(escape: &[u8; 6]) -> Option<u16> {
    let mut digits = escape.strip_prefix(b"\\u")?.iter();
    digits.try_fold(0, |unit, &digit| {
        Some(unit << 4 | char::from(digit).to_digit(16)? as u16)
    })
}

/// Whether `text` starts with a number that C reads but JSON forbids.
fn is_beyond_json(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'+', ..] | [b'0', b'x' | b'X' | b'0'..=b'9', ..] => true,
        unsigned => unsigned.get(..3).is_some_and(|word| {
            word.eq_ignore_ascii_case(b"inf") || word.eq_ignore_ascii_case(b"nan")
        }),
    }
}
