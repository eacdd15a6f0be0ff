//! Writes a file, key by key.

use std::io::{self, Write};

use minium_collections::Entry;

use crate::format::{self, opcode};
use crate::output::{Chunked, Output};
use crate::{Dialect, Losses, annex, encode};

/// Writes a file through a small buffer of its own, however large the values are.
pub struct Writer<W> {
    output: Chunked<W>,
    dialect: Dialect,
    db: Option<u64>,
    losses: Losses,
}

impl<W: Write> Writer<W> {
    pub fn new(sink: W, dialect: Dialect) -> Self {
        let magic = dialect.magic();
        let digits = format::HEADER_BYTES - magic.len();
        let mut output = Chunked::new(sink);
        output.raw(format!("{magic}{:0digits$}", dialect.version()).as_bytes());
        Self {
            output,
            dialect,
            db: None,
            losses: Losses::default(),
        }
    }

    /// Records a fact about the file.
    pub fn aux(&mut self, name: &[u8], value: &[u8]) -> io::Result<()> {
        self.output.aux(name, value);
        self.output.status()
    }

    /// Adds a function library.
    pub fn function(&mut self, source: &[u8]) -> io::Result<()> {
        self.output.function(source);
        self.output.status()
    }

    /// Lets a reader size its table before the keys of `db` arrive.
    pub fn size_hint(&mut self, db: u64, keys: u64, expiring_keys: u64) -> io::Result<()> {
        self.select(db);
        self.output.byte(opcode::SIZE_HINT);
        self.output.length(keys);
        self.output.length(expiring_keys);
        self.output.status()
    }

    /// Adds a key. Keys and databases may come in any order.
    pub fn entry(&mut self, db: u64, entry: &Entry) -> io::Result<()> {
        self.select(db);
        let output = &mut self.output;
        if let Some(deadline) = entry.deadline() {
            output.byte(opcode::DEADLINE_MILLIS);
            output.time(deadline);
        }
        let kind = encode::kind(entry, self.dialect);
        output.byte(kind);
        output.string(entry.key());
        encode::value(output, entry, kind);

        let losses = Losses::of(entry, self.dialect);
        if !losses.is_empty() || annex::has_statistics(entry) {
            annex::write(output, entry);
            self.losses += losses;
        }
        output.status()
    }

    /// What a peer will not see of the keys so far.
    pub fn losses(&self) -> Losses {
        self.losses
    }

    /// Ends the file, and flushes the sink.
    pub fn finish(mut self) -> io::Result<W> {
        self.output.byte(opcode::END);
        self.output.finish()
    }

    fn select(&mut self, db: u64) {
        if self.db.replace(db) != Some(db) {
            self.output.byte(opcode::SELECT);
            self.output.length(db);
        }
    }
}
