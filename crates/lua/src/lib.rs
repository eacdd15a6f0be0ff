//! The Lua sandbox in which scripts and functions run. It reaches the server through [`Host`].
//!
//! # Errors and Rust frames
//!
//! A Lua error jumps to its handler without unwinding, so it may only pass Rust frames that own
//! nothing. The crate has two kinds of code:
//!
//! - Functions that Lua calls (`extern "C" fn(Lua)`) may raise errors. They hold no value with a
//!   destructor, and build their output in the state's own buffer.
//! - Everything else, the host included, runs with the memory limit lifted and makes only raw
//!   accesses, so nothing that it does can raise.

mod api;
mod context;
mod ffi;
mod from_reply;
mod heap;
mod json;
mod library;
mod msgpack;
mod random;
mod sandbox;
mod shebang;
mod stack;
mod structs;
mod to_reply;
mod vm;

pub use api::{Host, Refusal, Sha, sha1_hex};
pub use library::{Export, is_valid_name};
pub use shebang::{Flags, LibraryHeader, ScriptHeader};
pub use vm::{Failure, Function, Invocation, Versions, Vm};

/// The stack that a thread needs to run scripts. It is touched only by deep recursion.
pub const STACK_BYTES: usize = 8 * 1024 * 1024;
