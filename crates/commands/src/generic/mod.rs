//! Commands for keys of any type, and for whole databases.

mod database;
mod dump;
mod expire;
mod keys;
mod object;

pub(crate) use expire::expire_at;
