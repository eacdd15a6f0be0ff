//! One ordered stream of bytes that survives crashes, kept in segment files.
//!
//! A position in the log is an [`Offset`] into that stream. A byte is first *appended* (in memory),
//! then *written* (it survives the process) and at last *synced* (it survives a power cut).
//!
//! The log owns no clock and, but for the [`Keeper`], no thread, so a test on a
//! [`SimulatedDisk`] decides when everything happens.

#![forbid(unsafe_code)]

mod disk;
mod error;
mod frame;
mod keeper;
mod log;
mod reader;
mod recovery;
mod segment;
mod upkeep;
mod writer;

pub use disk::{
    Disk, Fault, File, FileReader, Folder, FolderLock, NewFile, SimulatedDisk, remove_unfinished,
    set_aside,
};
pub use error::{Damage, Error};
pub use frame::checksum;
pub use keeper::{Keeper, Observer};
pub use log::{Appender, Checkpoint, Fsync, Log, Options, Priority, Tap};
pub use reader::Reader;
pub use recovery::{Recovery, Repair, TornTail};
pub use segment::{is_segment, remove_log};
pub use upkeep::{Leftovers, Loan};

/// The number of bytes of the stream that precede a position.
pub type Offset = u64;
