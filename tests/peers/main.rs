//! Minium compared with Redis and Valkey: `cargo test --test peers`.
//!
//! The peers are `$REDIS_SERVER` and `$VALKEY_SERVER`, or else are found on `PATH`.
//! `SEED=7` replays one random sequence, and `STEPS=100000` makes each sequence longer.

mod harness;

mod bitmap;
mod command_table;
mod dump;
mod expiry;
mod files;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
mod list;
mod replay;
mod replication;
mod scripting;
mod set;
mod sort;
mod sorted_set;
mod stream;
mod string;
mod transactions;
