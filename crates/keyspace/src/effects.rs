//! What a transaction did, as deterministic commands.

use minium_resp::{Protocol, Reply, encode_command};
use minium_text::NumberText;

use crate::Db;

/// A buffer that grew past this for one big transaction is given back.
const KEPT_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Effects {
    commands: Vec<u8>,
    count: usize,
    first_db: Db,
    last_db: Db,
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.commands.len()
    }

    /// Passes the transaction to `write` as part of a stream in which `selected` is the current
    /// database. Several commands are wrapped in `MULTI` and `EXEC`.
    #[inline]
    pub fn write_to(&self, selected: &mut Option<Db>, mut write: impl FnMut(&[u8])) {
        if selected.replace(self.last_db) != Some(self.first_db) {
            let mut command = Vec::new();
            select(&mut command, self.first_db);
            write(&command);
        }
        if self.count == 1 {
            return write(&self.commands);
        }
        write(b"*1\r\n$5\r\nMULTI\r\n");
        write(&self.commands);
        write(b"*1\r\n$4\r\nEXEC\r\n");
    }

    /// The buffer, to append exactly one command for `db` to.
    #[inline]
    pub(crate) fn next_command(&mut self, db: Db) -> &mut Vec<u8> {
        if self.count == 0 {
            self.first_db = db;
        } else if db != self.last_db {
            select(&mut self.commands, db);
        }
        self.last_db = db;
        self.count += 1;
        &mut self.commands
    }

    #[inline]
    pub(crate) fn push(
        &mut self,
        db: Db,
        head: &[&[u8]],
        tail: impl ExactSizeIterator<Item: AsRef<[u8]>>,
    ) {
        let mut command = Reply::new(self.next_command(db), Protocol::Resp2);
        command.array(head.len() + tail.len());
        head.iter().for_each(|argument| command.bulk(argument));
        tail.for_each(|argument| command.bulk(argument));
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        if !self.is_empty() {
            self.count = 0;
            self.commands.clear();
            self.commands.shrink_to(KEPT_BYTES);
        }
    }
}

#[cold]
fn select(out: &mut Vec<u8>, db: Db) {
    encode_command(out, [b"SELECT".as_slice(), &NumberText::int(db)]);
}
