//! The names of the stream. Equal ids and offsets mean equal data, on any two servers.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use minium_keyspace::Db;
use minium_log::Offset;

use super::{Mode, Persistence};
use crate::Server;
use crate::server::random_id;

/// Enough for a few crashes and promotions in a row.
const MAX_ANCESTORS: usize = 4;
const ID_DIGITS: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct History {
    pub(crate) id: String,
    /// Earlier ids, the latest first, each with the offset up to which it means the same.
    pub(crate) ancestors: Vec<(String, Offset)>,
    /// Whether the id is a primary's. This server must then add nothing of its own.
    pub(super) is_borrowed: bool,
}

impl Default for History {
    fn default() -> Self {
        Self {
            id: random_id(),
            ancestors: Vec::new(),
            is_borrowed: false,
        }
    }
}

impl History {
    pub(crate) fn is_id(text: &str) -> bool {
        text.len() == ID_DIGITS && text.bytes().all(|digit| digit.is_ascii_hexdigit())
    }

    pub(crate) fn of_primary(id: &str) -> Self {
        Self {
            id: id.into(),
            ancestors: Vec::new(),
            is_borrowed: true,
        }
    }

    /// For a stream that may go on differently elsewhere after `offset`.
    pub(super) fn branched_at(&self, offset: Offset) -> Self {
        Self {
            is_borrowed: false,
            ..self.continued_as(&random_id(), offset)
        }
    }

    /// For a stream that goes on from `offset` as a primary's.
    pub(crate) fn continued_as(&self, id: &str, offset: Offset) -> Self {
        let latest = [(self.id.clone(), offset)].into_iter();
        let ancestors = (latest.chain(self.ancestors.iter().cloned()))
            .filter(|(ancestor, _)| ancestor != id)
            .map(|(ancestor, end)| (ancestor, end.min(offset)));
        Self {
            ancestors: ancestors.take(MAX_ANCESTORS).collect(),
            ..Self::of_primary(id)
        }
    }

    /// Whether a replica that has `id` up to `offset` has a prefix of this stream, if it is as long.
    pub(crate) fn includes(&self, id: &[u8], offset: Offset) -> bool {
        let is_it =
            |(ancestor, end): &(String, Offset)| ancestor.as_bytes() == id && offset <= *end;
        self.id.as_bytes() == id || self.ancestors.iter().any(is_it)
    }

    /// The id that another server is most likely to know, of a stream that ends at `offset`.
    pub(crate) fn best_known_id(&self, offset: Offset) -> Option<&str> {
        let oldest = self.ancestors.iter().rfind(|(_, end)| *end == offset);
        match oldest {
            _ if self.is_borrowed => Some(&self.id),
            Some((id, _)) => Some(id),
            None => (offset > 0).then_some(&self.id),
        }
    }
}

impl Persistence {
    pub(crate) fn history(&self) -> History {
        self.history.lock().clone()
    }
}

/// These need the token or a shard.
impl Server {
    /// Renames the stream. That is on disk before anything can be appended under the new name.
    pub(crate) fn set_history(&self, history: History) -> io::Result<()> {
        let persistence = &self.persistence;
        let old = persistence.history();
        if let (Some(log), Some(manifest)) = (persistence.log(), persistence.manifest.get())
            && history != old
        {
            manifest.set_history(log.id(), &history)?;
        }
        if history.id != old.id {
            self.replication.replicas.disconnect_all(self);
        }
        *persistence.history.lock() = history;
        Ok(())
    }

    /// Makes the stream this server's to append to.
    pub(crate) fn claim_history(&self, mode: &Mode) -> io::Result<()> {
        let history = self.persistence.history();
        if history.is_borrowed {
            self.set_history(history.branched_at(mode.tail()))?;
        }
        self.forget_selection(mode);
        Ok(())
    }

    /// Says that the data is no prefix of any stream, so that the next sync is a full one.
    pub(crate) fn disown_history(&self) -> bool {
        let disowned = self.set_history(History::default());
        if let Err(error) = &disowned {
            tracing::error!("Cannot record that the data differs from the primary's: {error}");
            self.replication.replicas.disconnect_all(self);
            *self.persistence.history.lock() = History::default();
        }
        disowned.is_ok()
    }

    /// The end of the stream, and the database that it has selected there.
    pub(crate) fn stream_position(&self, mode: &Mode) -> (Offset, Db) {
        mode.with_selection(|offset, selected| {
            let resting = || self.persistence.resting_db.load(Relaxed);
            (offset, selected.unwrap_or_else(resting))
        })
    }

    /// Has this server's next write select its database anew. A new reader may count on that.
    pub(crate) fn forget_selection(&self, mode: &Mode) {
        mode.with_selection(|_, selected| {
            if let Some(db) = selected.take() {
                self.persistence.resting_db.store(db, Relaxed);
            }
        });
    }
}
