//! A primary's snapshot on its way in. The old data stays until all of it has come and is sound.

use std::io::{self, Read, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use minium_collections::Entry;
use minium_keyspace::Db;
use minium_log::{NewFile, Offset};
use minium_rdb::{Fault, Reader, Record};

use super::History;
use super::load::KEYS_PER_GROUP;
use super::snapshot::{SCRIPT_FIELD, SELECTED_DB_FIELD};
use crate::Server;
use crate::executor::Executor;
use crate::replication::Failure;

const INCOMING_FILE: &str = "minium-incoming";
const CHECK_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) struct Incoming {
    /// The number of the link that it comes through.
    pub(super) link: u64,
    pub(super) history: History,
    pub(super) offset: Offset,
    pub(super) db: Db,
    pub(super) bytes: u64,
    /// The snapshot as it came, if the log is on. The new log will follow it.
    pub(super) file: Option<NewFile>,
    /// The keys in groups. `None` if they would not fit beside the old ones for sure, and so are
    /// read again from the file.
    pub(super) keys: Option<Vec<(Db, Vec<Entry>)>>,
    pub(super) libraries: Vec<Vec<u8>>,
    pub(super) scripts: Vec<Vec<u8>>,
}

/// A snapshot for the steward to install, and where to say how that went.
pub(super) type Installation = (Incoming, mpsc::Sender<Result<(), Failure>>);

/// Copies what is read to a file, if there is one.
struct Tee<'a, R> {
    source: R,
    file: Option<&'a mut NewFile>,
    bytes: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Tee<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        if let Some(file) = &mut self.file {
            let written = file.write_all(&buffer[..count]);
            written.map_err(|error| io::Error::other(format!("cannot store its data: {error}")))?;
        }
        self.bytes.set(self.bytes.get() + count as u64);
        Ok(count)
    }
}

impl Incoming {
    pub(crate) fn new(link: u64, history: History, offset: Offset) -> Self {
        Self {
            link,
            history,
            offset,
            db: 0,
            bytes: 0,
            file: None,
            keys: None,
            libraries: Vec::new(),
            scripts: Vec::new(),
        }
    }

    /// Reads and checks the snapshot. Returns its size, and what was read beyond its end.
    pub(crate) fn receive(
        &mut self,
        executor: &mut Executor,
        source: impl Read,
    ) -> Result<(u64, Vec<u8>), Failure> {
        let server = executor.server;
        let is_empty = executor.begin_on_link(self.link, &[], true) && {
            let txn = &mut executor.txn;
            let is_empty = (0..txn.used_databases()).all(|db| txn.census(db).keys == 0);
            executor.commit();
            is_empty
        };
        let mut file = match (&executor.mode.log, server.persistence.manifest.get()) {
            (Some(_), Some(manifest)) => Some(NewFile::create(manifest.disk(), INCOMING_FILE)?),
            _ => None,
        };
        self.keys = (is_empty || file.is_none()).then(Vec::new);

        let read_bytes = Default::default();
        let tee = Tee {
            source,
            file: file.as_mut(),
            bytes: &read_bytes,
        };
        let mut reader = Reader::new(tee).map_err(failure)?;
        for record in reader.by_ref() {
            self.take(server, record.map_err(failure)?)?;
        }
        self.bytes = reader.offset();
        let mut beyond = vec![0; (read_bytes.get() - self.bytes) as usize];
        reader.into_rest().read_exact(&mut beyond)?;

        if let Some(file) = &file {
            file.file().truncate(self.bytes)?;
        }
        self.file = file;
        Ok((self.bytes, beyond))
    }

    fn take(&mut self, server: &Server, record: Record) -> Result<(), Failure> {
        let database = |db: u64| match db < server.keyspace.databases() as u64 {
            true => Ok(db as Db),
            false => Err(Failure::Unusable(format!(
                "the primary uses database {db}; raise --databases"
            ))),
        };
        match record {
            Record::Key { db, entry } => {
                let db = database(db)?;
                let Some(groups) = &mut self.keys else {
                    return Ok(());
                };
                match groups.last_mut() {
                    Some((last, group)) if *last == db && group.len() < KEYS_PER_GROUP => {
                        group.push(entry);
                    }
                    _ => groups.push((db, vec![entry])),
                }
            }
            Record::Function(source) => self.libraries.push(source),
            Record::Aux { name, value } if name == SCRIPT_FIELD => self.scripts.push(value),
            Record::Aux { name, value } if name == SELECTED_DB_FIELD => {
                self.db = database(minium_text::parse_int(&value).unwrap_or(0).max(0) as u64)?;
            }
            Record::Aux { .. } | Record::SizeHint { .. } => {}
        }
        Ok(())
    }

    /// Has the steward replace all data with this, and calls `meanwhile` until it has.
    pub(crate) fn install(
        self,
        server: &Server,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<(), Failure> {
        let (sender, outcome) = mpsc::channel();
        (server.persistence).request(|state| state.installation = Some((self, sender)));
        loop {
            meanwhile();
            match outcome.recv_timeout(CHECK_INTERVAL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) if !server.is_stopping() => {}
                Err(_) => return Err(Failure::Broken("the server is shutting down".into())),
            }
        }
    }
}

fn failure(error: minium_rdb::Error) -> Failure {
    match error.fault {
        Fault::Io(error) => error.into(),
        Fault::Version(_) | Fault::Module(_) | Fault::Unsupported(_) | Fault::UnknownKind(_) => {
            Failure::Unusable(format!("the primary's data cannot be loaded: {error}"))
        }
        _ => Failure::Broken(format!("its snapshot arrived damaged: {error}")),
    }
}
