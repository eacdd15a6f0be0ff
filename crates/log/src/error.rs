use std::io;

/// Why the log cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error("{file} has format version {version}, which only a newer Minium reads")]
    Version { file: String, version: u32 },
    #[error("the log does not hold offset {0}")]
    NotRetained(crate::Offset),
}

/// Data that had reached the disk, and is no longer what was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("{file} is missing")]
    Missing { file: String },
    #[error("{file} belongs to another log")]
    Foreign { file: String },
    #[error("{file} is damaged at offset {position}")]
    Corrupt { file: String, position: u64 },
}
