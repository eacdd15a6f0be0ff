//! The ways in which a command ends without an ordinary reply.

use std::fmt::Display;

use minium_collections::{UnixMillis, ValueType};
use minium_resp::{Reply, Request};

use crate::OwnedKey;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A handler that returns one of these has written no reply.
#[derive(Debug)]
pub enum Error {
    /// An error reply, starting with its code.
    Fixed(&'static str),
    /// The same, composed for the occasion.
    Composed(Box<[u8]>),
    /// There is nothing to hand out yet.
    WouldBlock(Box<Wait>),
    /// The command has not finished, and must be run again shortly.
    Retry,
}

impl Error {
    pub const WRONG_TYPE: Self =
        Self::Fixed("WRONGTYPE Operation against a key holding the wrong kind of value");
    pub const SYNTAX: Self = Self::Fixed("ERR syntax error");
    pub const NO_SUCH_KEY: Self = Self::Fixed("ERR no such key");
    pub const NOT_INTEGER: Self = Self::Fixed("ERR value is not an integer or out of range");
    pub const NOT_FLOAT: Self = Self::Fixed("ERR value is not a valid float");
    pub const NOT_POSITIVE: Self = Self::Fixed("ERR value is out of range, must be positive");
    pub const OVERFLOW: Self = Self::Fixed("ERR increment or decrement would overflow");

    /// An error with the code `ERR`.
    #[cold]
    pub fn message(text: impl Display) -> Self {
        Self::Composed(format!("ERR {text}").into_bytes().into())
    }

    /// An error that quotes a client's bytes. The first part starts with the code. As in Redis, a
    /// part ends at its first zero byte.
    #[cold]
    pub fn concat(parts: &[&[u8]]) -> Self {
        let bytes = parts
            .iter()
            .flat_map(|part| part.iter().take_while(|&&byte| byte != 0));
        Self::Composed(bytes.copied().collect())
    }

    /// The error reply. Where waiting is impossible, that is an error too.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Fixed(text) => text.as_bytes(),
            Self::Composed(text) => text,
            Self::WouldBlock(_) | Self::Retry => b"ERR the command cannot wait here",
        }
    }
}

/// What a blocking command waits for. When one of the keys changes, it is run again.
#[derive(Debug)]
pub struct Wait {
    pub keys: Vec<OwnedKey>,
    /// Only a value of this type wakes the command...
    pub value_type: ValueType,
    /// ...unless losing the value should wake it too, to report that.
    pub wakes_on_loss: bool,
    /// `None` waits for ever.
    pub deadline: Option<UnixMillis>,
    /// When to run the command again even if no key has changed.
    pub retry_at: Option<UnixMillis>,
    /// The command to run again, if not the original: one with `$` resolved, say.
    pub retry: Option<Request>,
    pub empty_reply: EmptyReply,
}

/// What a blocking command answers when it gets nothing.
#[derive(Clone, Copy, Debug)]
pub enum EmptyReply {
    NullArray,
    /// A null string where waiting is impossible, but a null array after a wait.
    NullString,
    Array,
}

impl EmptyReply {
    pub fn write(self, reply: &mut Reply, has_waited: bool) {
        match self {
            Self::NullString if !has_waited => reply.null(),
            Self::NullArray | Self::NullString => reply.null_array(),
            Self::Array => reply.array(0),
        }
    }
}

impl From<Wait> for Error {
    fn from(wait: Wait) -> Self {
        Self::WouldBlock(Box::new(wait))
    }
}
