//! The small text file that says which files hold the data. Replacing it commits a change of them.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

use minium_keyspace::Db;
use minium_log::{Checkpoint, Disk, File, NewFile, checksum};
use parking_lot::Mutex;

use super::History;
use super::error::Problem;

pub(super) const MANIFEST_FILE: &str = "minium.manifest";
const VERSION: &str = "1";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Manifest {
    /// `None` while a log is being started or retired: its files then count for nothing.
    pub base: Option<Base>,
    /// The dumps that may lie beside the log: two while one replaces the other.
    pub dumps: Vec<Fingerprint>,
    /// Whether the log has taken over from a peer's append-only files that are still there.
    pub imported: bool,
}

/// A snapshot, and the place in the log from which replay goes on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Base {
    pub snapshot: u64,
    pub fingerprint: Fingerprint,
    pub checkpoint: Checkpoint,
    /// The database that the stream has selected at the checkpoint.
    pub db: Db,
    pub history: History,
}

/// The file itself. The steward replaces it, and so does whoever renames the stream.
pub(super) struct ManifestFile {
    disk: Arc<dyn Disk>,
    contents: Mutex<Contents>,
}

#[derive(Clone, Default)]
struct Contents {
    manifest: Manifest,
    /// A log's id and its latest history, which wins over any that a [`Base`] of it was made with.
    renamed: Option<(u64, History)>,
}

impl ManifestFile {
    pub fn new(disk: Arc<dyn Disk>, manifest: Manifest) -> Self {
        let contents = Mutex::new(Contents {
            manifest,
            renamed: None,
        });
        Self { disk, contents }
    }

    pub fn disk(&self) -> &Arc<dyn Disk> {
        &self.disk
    }

    pub fn replace(&self, manifest: Manifest) -> io::Result<()> {
        self.change(|contents| contents.manifest = manifest)
    }

    pub fn set_history(&self, log_id: u64, history: &History) -> io::Result<()> {
        self.change(|contents| contents.renamed = Some((log_id, history.clone())))
    }

    fn change(&self, change: impl FnOnce(&mut Contents)) -> io::Result<()> {
        let mut contents = self.contents.lock();
        let mut new = contents.clone();
        change(&mut new);
        if let (Some(base), Some((log_id, history))) = (&mut new.manifest.base, &new.renamed)
            && base.checkpoint.log_id == *log_id
        {
            base.history = history.clone();
        }
        let mut file = NewFile::create(&self.disk, MANIFEST_FILE)?;
        file.write_all(new.manifest.encode().as_bytes())?;
        file.commit()?;
        *contents = new;
        Ok(())
    }
}

/// Tells RDB files apart without reading them: they end in their checksum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub size: u64,
    ending: u64,
}

impl Fingerprint {
    pub fn of(file: &dyn File) -> io::Result<Self> {
        let (size, mut ending) = (file.size()?, [0; size_of::<u64>()]);
        file.read_at(size.saturating_sub(ending.len() as u64), &mut ending)?;
        let ending = u64::from_le_bytes(ending);
        Ok(Self { size, ending })
    }

    pub fn has_checksum(self) -> bool {
        self.ending != 0
    }
}

impl Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.size, self.ending)
    }
}

impl Manifest {
    pub fn encode(&self) -> String {
        let mut lines = vec![format!("minium {VERSION}")];
        if let Some(base) = &self.base {
            let Checkpoint {
                log_id,
                segment,
                offset,
            } = base.checkpoint;
            lines.push(format!("snapshot {} {}", base.snapshot, base.fingerprint));
            lines.push(format!("log {log_id} {segment} {offset} {}", base.db));
            lines.push(format!("replication {}", base.history.id));
            lines.extend(base.history.is_borrowed.then(|| "borrowed".into()));
            let previous = base.history.ancestors.iter();
            lines.extend(previous.map(|(id, offset)| format!("previous {id} {offset}")));
        }
        lines.extend(self.dumps.iter().map(|dump| format!("dump {dump}")));
        lines.extend(self.imported.then(|| "imported".into()));
        let body = lines.join("\n");
        format!("{body}\nchecksum {}\n", checksum(body.as_bytes()))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        let damaged = || Problem::Damaged(format!("{MANIFEST_FILE} is damaged"));
        let text = str::from_utf8(bytes).map_err(|_| damaged())?;
        let (body, stated) = text.rsplit_once("\nchecksum ").ok_or_else(damaged)?;
        if stated != format!("{}\n", checksum(body.as_bytes())) {
            return Err(damaged());
        }
        let lines = Lines(body);
        if lines.first("minium") != Some(vec![VERSION]) {
            return Err(Problem::unloadable(
                MANIFEST_FILE,
                "only a newer Minium reads it",
            ));
        }
        lines.manifest().ok_or_else(damaged)
    }
}

/// Lines of words, each named by its first.
struct Lines<'a>(&'a str);

impl<'a> Lines<'a> {
    fn all(&self, name: &str) -> impl Iterator<Item = Vec<&'a str>> {
        let lines = self.0.lines().map(|line| line.split(' '));
        lines.filter_map(move |mut words| (words.next()? == name).then(|| words.collect()))
    }

    fn first(&self, name: &str) -> Option<Vec<&'a str>> {
        self.all(name).next()
    }

    fn manifest(&self) -> Option<Manifest> {
        let base = match self.first("snapshot") {
            Some(snapshot) => Some(self.base(&snapshot)?),
            None => None,
        };
        Some(Manifest {
            base,
            dumps: self
                .all("dump")
                .map(|words| fingerprint(&words))
                .collect::<Option<_>>()?,
            imported: self.first("imported").is_some(),
        })
    }

    fn base(&self, snapshot: &[&str]) -> Option<Base> {
        let log = self.first("log")?;
        let ancestor = |words: Vec<&str>| Some((field(&words, 0)?, field(&words, 1)?));
        Some(Base {
            snapshot: field(snapshot, 0)?,
            fingerprint: fingerprint(&snapshot[1..])?,
            checkpoint: Checkpoint {
                log_id: field(&log, 0)?,
                segment: field(&log, 1)?,
                offset: field(&log, 2)?,
            },
            db: field(&log, 3)?,
            history: History {
                id: field(&self.first("replication")?, 0)?,
                ancestors: self.all("previous").map(ancestor).collect::<Option<_>>()?,
                is_borrowed: self.first("borrowed").is_some(),
            },
        })
    }
}

fn fingerprint(words: &[&str]) -> Option<Fingerprint> {
    Some(Fingerprint {
        size: field(words, 0)?,
        ending: field(words, 1)?,
    })
}

fn field<T: FromStr>(words: &[&str], index: usize) -> Option<T> {
    words.get(index)?.parse().ok()
}
