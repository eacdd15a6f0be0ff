//! The commands that read and write data, and the way in which every command is declared.

#![forbid(unsafe_code)]

// Lets `#[command]` name this crate in the same way inside it and outside.
extern crate self as minium_commands;

mod args;
mod deadline;
mod extended_float;
mod index_range;
pub mod key_spec;
mod pop;
mod sample;
mod scan;
mod spec;

mod bitmap;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod list;
mod member_expiry;
mod set;

mod sort;
mod sorted_set;
mod stream;
mod string;

pub use args::{Args, FromArgs, Word};
pub use deadline::Timeout;
#[doc(hidden)]
pub use inventory;
pub use key_spec::{KeyAccess, KeySpec};
pub use spec::{Categories, Flags, Group, Spec};

/// What nearly every handler needs.
pub mod prelude {
    pub use minium_keyspace::{Error, Event, Key, Result, Txn};
    pub use minium_macros::command;
    pub use minium_resp::Reply;

    pub use crate::Args;
}

use prelude::*;

pub type DataHandler = fn(&mut Txn, &mut Args, &mut Reply) -> Result;

/// A command that needs nothing but its keys.
pub struct DataCommand {
    pub spec: Spec,
    pub handler: DataHandler,
}

inventory::collect!(DataCommand);

pub fn data_commands() -> impl Iterator<Item = &'static DataCommand> {
    inventory::iter::<DataCommand>.into_iter()
}
