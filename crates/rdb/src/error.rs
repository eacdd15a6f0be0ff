//! Why a file or a payload cannot be read.

use std::{fmt, io};

use minium_collections::Repeated;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// What is wrong.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not an RDB file")]
    NotRdb,
    #[error("RDB version {0} is not supported")]
    Version(u16),
    #[error("the checksum does not match")]
    Checksum,
    #[error("the data ends too early")]
    Truncated,
    #[error("damaged data: {0}")]
    Damaged(&'static str),
    #[error("data of the module {0} is not supported")]
    Module(String),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("record type {0} is unknown")]
    UnknownKind(u8),
}

impl From<Repeated> for Fault {
    fn from(_: Repeated) -> Self {
        Self::Damaged("a repeated member")
    }
}

/// A fault, and where in a file it was found.
#[derive(Debug)]
pub struct Error {
    pub fault: Fault,
    /// How many bytes had been read.
    pub offset: u64,
    /// The key whose value was being read.
    pub key: Option<Vec<u8>>,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(key) = &self.key {
            write!(formatter, "key \"{}\": ", key.escape_ascii())?;
        }
        write!(formatter, "{} (at byte {})", self.fault, self.offset)
    }
}

impl std::error::Error for Error {}

/// Refuses the data, which has the given `defect`, unless it is `sound`.
#[inline]
pub(crate) fn ensure(sound: bool, defect: &'static str) -> Result<()> {
    if sound {
        Ok(())
    } else {
        Err(Fault::Damaged(defect))
    }
}
