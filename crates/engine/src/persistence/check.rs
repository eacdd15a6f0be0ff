//! `minium check`: verifying and repairing a data folder that no server is using.

use std::path::Path;
use std::sync::Arc;

use minium_keyspace::Clock;
use minium_log::{File, FileReader, Recovery};
use minium_rdb::{Reader, Record};

use super::DataError;
use super::error::Problem;
use super::load::{self, Loader, Role};
use super::manifest::{Base, MANIFEST_FILE};
use super::store::{Source, Store, is_own_file};
use crate::Server;
use crate::executor::Executor;
use crate::settings::{Integer, Settings};

/// Reads every data file in `dir`, and passes each finding to `say`. Fails if one is unsound, or
/// if a server would not start there. Only with `repair` does anything change.
pub fn check(dir: &Path, repair: bool, say: &mut dyn FnMut(String)) -> Result<(), DataError> {
    let settings = Settings {
        dir: dir.into(),
        ..Settings::default()
    };
    let mut checker = Checker {
        store: Store::in_folder(&settings),
        say,
    };
    checker
        .run(repair)
        .map_err(|problem| problem.in_folder(dir))
}

struct Checker<'a> {
    store: Store,
    say: &'a mut dyn FnMut(String),
}

impl Checker<'_> {
    fn run(&mut self, repair: bool) -> Result<(), Problem> {
        self.store.disk.list()?;
        self.store.lock()?;
        let base = match self.check_base() {
            Err(Problem::Damaged(damage)) if repair => {
                (self.say)(damage);
                self.set_log_aside().map(|()| None)
            }
            other => other,
        };
        let log = base.and_then(|base| match base {
            Some(base) => self.check_log(&base, repair),
            None => Ok(()),
        });
        // Whether a dump is sound matters most when the log is not.
        let dumps = self.check_dumps();
        log.and(dumps)?;

        self.store.survey(false)?;
        if matches!(self.store.source, Source::Aof) {
            self.check_aof()?;
        }
        let verdict = match super::info::name_source(&self.store)? {
            Some(source) => format!("All is sound. A server would start from {source}."),
            None => "There is no data here. A server would start empty.".into(),
        };
        (self.say)(verdict);
        Ok(())
    }

    fn check_base(&mut self) -> Result<Option<Base>, Problem> {
        self.store.read_manifest()?;
        let Some(base) = self.store.manifest.base.clone() else {
            return Ok(None);
        };
        (self.say)(format!("{MANIFEST_FILE}: sound"));
        let (name, file) = self.store.open_snapshot(&base)?;
        self.check_rdb(&name, file, Role::Snapshot)?;
        Ok(Some(base))
    }

    fn check_log(&mut self, base: &Base, repair: bool) -> Result<(), Problem> {
        let mut recovery = Recovery::new(Arc::clone(&self.store.disk), base.checkpoint);
        loop {
            match recovery.read() {
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(minium_log::Error::Damaged(damage)) if repair => {
                    (self.say)(damage.to_string());
                    self.repair_log(base)?;
                    return self.check_log(base, false);
                }
                Err(error) => return Err(error.into()),
            }
        }
        let bytes = recovery.offset() - base.checkpoint.offset;
        let ending = match recovery.torn_tail() {
            Some(torn) => format!("a start drops {}", load::describe(torn)),
            None if recovery.was_closed() => "shut down cleanly".into(),
            None => "not shut down cleanly".into(),
        };
        (self.say)(format!(
            "log: sound, {bytes} bytes of writes after the snapshot; {ending}"
        ));
        Ok(())
    }

    fn repair_log(&mut self, base: &Base) -> Result<(), Problem> {
        // The dump may be newer than what is left of the log, and the next save would replace it.
        if self.store.dump_fingerprint()?.is_some() {
            let name = &self.store.dump_name;
            let kept = self.store.set_aside(name, "before-repair")?;
            (self.say)(format!(
                "{name} may hold later writes, and is kept as {kept}"
            ));
        }
        let recovery = Recovery::new(Arc::clone(&self.store.disk), base.checkpoint);
        let repair = recovery.repair(fastrand::u64(..))?;
        (self.say)(format!(
            "Cut the log at the damage, dropping at least {} bytes of writes",
            repair.lost_bytes
        ));
        for name in repair.kept {
            (self.say)(format!("An original is kept as {name}"));
        }
        Ok(())
    }

    /// Writes mean nothing without the snapshot that they follow.
    fn set_log_aside(&mut self) -> Result<(), Problem> {
        let mut names = self.store.names()?;
        names.retain(|name| is_own_file(name));
        for name in names {
            let kept = self.store.set_aside(&name, "damaged")?;
            (self.say)(format!(
                "The log cannot be used, and {name} is kept as {kept}"
            ));
        }
        self.store.manifest = Default::default();
        Ok(())
    }

    fn check_dumps(&mut self) -> Result<(), Problem> {
        let mut outcome = Ok(());
        for name in self
            .store
            .names()?
            .iter()
            .filter(|name| name.ends_with(".rdb"))
        {
            let checked = self.check_rdb(name, self.store.disk.open(name)?, Role::Dump);
            if let Err(problem) = &checked {
                (self.say)(problem.to_string());
            }
            outcome = outcome.and(checked);
        }
        outcome
    }

    fn check_rdb(&mut self, name: &str, file: Arc<dyn File>, role: Role) -> Result<(), Problem> {
        let problem = |error| role.problem(name, error);
        let mut reader = Reader::new(FileReader::new(file)).map_err(problem)?;
        let mut keys = 0u64;
        for record in &mut reader {
            keys += u64::from(matches!(record.map_err(problem)?, Record::Key { .. }));
        }
        (self.say)(format!(
            "{name}: sound, RDB version {}, {keys} keys",
            reader.version()
        ));
        Ok(())
    }

    /// Commands can only be verified by running them, so this loads the data.
    fn check_aof(&mut self) -> Result<(), Problem> {
        let settings = Settings {
            databases: Integer(i64::from(u16::MAX)),
            ..Settings::default()
        };
        let server = Server::new(settings, Clock::system(), "none", Vec::new());
        server.change_mode(|mode| mode.loading = true);
        Loader::new(&mut Executor::new(&server), load::size(&self.store)?).load(&self.store)?;
        Ok(())
    }
}
