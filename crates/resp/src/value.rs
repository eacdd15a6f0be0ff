//! Replies as a client reads them.

use std::io::{self, BufRead, Read};

use minium_text::parse_int;

use crate::ProtocolError;

const MAX_DEPTH: usize = 128;
const MAX_LINE_BYTES: u64 = 64 * 1024 * 1024;

/// One RESP2 or RESP3 reply. Each wire form has its own variant, so equal values are equal bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Status(Vec<u8>),
    Error(Vec<u8>),
    Int(i64),
    Bulk(Vec<u8>),
    NullBulk,
    NullArray,
    Null,
    /// The number's text.
    Double(Vec<u8>),
    Boolean(bool),
    BigNumber(Vec<u8>),
    /// The text, after its three-letter format and a colon.
    Verbatim(Vec<u8>),
    Array(Vec<Value>),
    Set(Vec<Value>),
    Map(Vec<(Value, Value)>),
    Push(Vec<Value>),
}

impl Value {
    /// Reads one reply. Memory grows with the bytes that arrive, not with the lengths claimed.
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        Self::read_nested(reader, 0)
    }

    /// The bytes of any kind of string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Status(bytes)
            | Self::Bulk(bytes)
            | Self::Double(bytes)
            | Self::BigNumber(bytes) => Some(bytes),
            Self::Verbatim(bytes) => bytes.get(4..),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    /// The elements of an array, a set or a push.
    pub fn as_slice(&self) -> Option<&[Self]> {
        match self {
            Self::Array(all) | Self::Set(all) | Self::Push(all) => Some(all),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::NullBulk | Self::NullArray)
    }

    fn read_nested(reader: &mut impl BufRead, depth: usize) -> io::Result<Self> {
        let invalid = || io::Error::new(io::ErrorKind::InvalidData, ProtocolError::InvalidReply);
        let mut line = Vec::new();
        reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        let (marker, text) = match line.as_slice() {
            [marker, text @ .., b'\r', b'\n'] if depth < MAX_DEPTH => (*marker, text),
            [.., b'\n'] => return Err(invalid()),
            _ => return Err(io::ErrorKind::UnexpectedEof.into()),
        };
        let len = || {
            parse_int(text)
                .and_then(|len| u64::try_from(len).ok())
                .ok_or_else(invalid)
        };
        let mut next = || Self::read_nested(reader, depth + 1);

        Ok(match (marker, text) {
            (b'+', _) => Self::Status(text.to_vec()),
            (b'-', _) => Self::Error(text.to_vec()),
            (b':', _) => Self::Int(parse_int(text).ok_or_else(invalid)?),
            (b',', _) => Self::Double(text.to_vec()),
            (b'(', _) => Self::BigNumber(text.to_vec()),
            (b'#', b"t" | b"f") => Self::Boolean(text == b"t"),
            (b'_', b"") => Self::Null,
            (b'$', b"-1") => Self::NullBulk,
            (b'*', b"-1") => Self::NullArray,
            (b'$', _) => Self::Bulk(read_blob(reader, len()?)?),
            (b'!', _) => Self::Error(read_blob(reader, len()?)?),
            (b'=', _) => Self::Verbatim(read_blob(reader, len()?)?),
            (b'*', _) => Self::Array((0..len()?).map(|_| next()).collect::<Result<_, _>>()?),
            (b'~', _) => Self::Set((0..len()?).map(|_| next()).collect::<Result<_, _>>()?),
            (b'>', _) => Self::Push((0..len()?).map(|_| next()).collect::<Result<_, _>>()?),
            (b'%', _) => {
                let pairs = (0..len()?).map(|_| Ok((next()?, next()?)));
                Self::Map(pairs.collect::<io::Result<_>>()?)
            }
            _ => return Err(invalid()),
        })
    }
}

fn read_blob(reader: &mut impl Read, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(len).read_to_end(&mut bytes)?;
    reader.read_exact(&mut [0; 2])?;
    Ok(bytes)
}
