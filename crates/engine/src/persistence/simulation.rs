//! Whole servers on a disk that crashes, against a plain model. A seed replays a run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use minium_collections::List;
use minium_keyspace::Clock;
use minium_log::{Fault, Offset, Options, Priority, SimulatedDisk};

use super::error::Problem;
use super::steward::Steward;
use super::{LogFollower, SaveRequest, Store};
use crate::Server;
use crate::client::{Client, Handle};
use crate::executor::{Executor, Host};
use crate::session::{Batch, Session, Turn};
use crate::settings::{SettingValue, Settings};

const DEFAULT_SEEDS: u64 = 100;
const LIVES: usize = 5;

/// The lists of two databases. No command that builds them is harmless to repeat.
type Data = [BTreeMap<String, Vec<String>>; 2];

/// Every state that the data has had, and the least of them that each kind of crash may leave.
struct Model {
    states: Vec<Data>,
    after_kill: usize,
    after_power_cut: usize,
}

impl Model {
    fn latest(&self) -> usize {
        self.states.len() - 1
    }

    fn promise(&mut self, state: usize) {
        self.after_kill = self.after_kill.max(state);
        self.after_power_cut = self.after_power_cut.max(state);
    }
}

/// A client that writes at random, also while snapshots are written.
struct Writer<'a, 's> {
    executor: Executor<'s>,
    session: Session,
    follower: LogFollower,
    model: &'a mut Model,
    rng: Rng,
    /// Where each state ends in the log, if the log is in force.
    offsets: Option<Vec<(Offset, usize)>>,
}

impl Writer<'_, '_> {
    /// Adds a random command to `script`, and does the same to `data`.
    fn compose(&mut self, script: &mut String, data: &mut Data) {
        let (db, value) = (self.rng.usize(..2), self.rng.u16(..).to_string());
        let [key, other] = [(); 2].map(|()| format!("k{}", self.rng.u8(..12)));
        let command = match self.rng.u8(..40) {
            0 => {
                data[db].clear();
                "FLUSHDB".into()
            }
            1..3 => {
                data.swap(0, 1);
                "SWAPDB 0 1".into()
            }
            3..6 => {
                data[db].remove(&key);
                format!("DEL {key}")
            }
            6..10 if data[db].contains_key(&key) => {
                let list = data[db].remove(&key).unwrap();
                data[db].insert(other.clone(), list);
                format!("RENAME {key} {other}")
            }
            _ => {
                data[db].entry(key.clone()).or_default().push(value.clone());
                format!("RPUSH {key} {value}")
            }
        };
        *script += &format!("SELECT {db}\r\n{command}\r\n");
    }

    fn write(&mut self) {
        let mut data = self.model.states[self.model.latest()].clone();
        let mut script = String::new();
        if self.rng.u8(..4) == 0 {
            script += "MULTI\r\n";
            (0..3).for_each(|_| self.compose(&mut script, &mut data));
            script += "EXEC\r\n";
        } else {
            self.compose(&mut script, &mut data);
        }
        let turn = &mut Turn {
            executor: &mut self.executor,
            batch: &mut Batch::default(),
            host: &mut (),
            unsent_bytes: 0,
        };
        self.session.run(script.as_bytes(), turn);
        let replies = String::from_utf8(std::mem::take(&mut self.session.output)).unwrap();
        if replies.contains("MISCONF") {
            return;
        }
        assert!(!replies.contains('-'), "{script}: {replies}");

        self.model.states.push(data);
        if let (Some(offsets), Some(log)) = (&mut self.offsets, &self.executor.mode.log) {
            offsets.push((log.tail(), self.model.latest()));
        }
    }

    /// Releases replies as a worker does, and notes what is then promised.
    fn acknowledge(&mut self) {
        let server = self.executor.server;
        let safe = self.follower.flush(server).safe;
        let (Some(offsets), Some(log)) = (&self.offsets, server.persistence.log()) else {
            return;
        };
        let reached = |end| {
            offsets
                .iter()
                .rfind(|(offset, _)| *offset <= end)
                .map_or(0, |o| o.1)
        };
        self.model.after_kill = self.model.after_kill.max(reached(safe));
        self.model.promise(reached(log.synced()));
    }
}

impl Host for Writer<'_, '_> {
    fn serve_others(&mut self) {
        if self.rng.u8(..) == 0 {
            self.write();
            self.acknowledge();
        }
    }
}

fn read_data(executor: &mut Executor) -> Data {
    executor.begin(&[], true);
    let data = [0, 1].map(|db| {
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
        let mut lists = BTreeMap::new();
        executor.txn.select(db);
        executor.txn.scan(0, usize::MAX, |entry| {
            let elements = entry.view::<List>().unwrap().iter();
            lists.insert(text(entry.key()), elements.map(text).collect());
        });
        lists
    });
    executor.commit();
    data
}

/// A server that has yet to load its data.
fn prepare(disk: &SimulatedDisk, appendonly: bool, seed: u64) -> (Server, Store) {
    let settings = Settings {
        appendonly,
        auto_aof_rewrite_min_size: SettingValue::parse("3000").unwrap(),
        ..Settings::default()
    };
    let mut store = Store::on_disk(Arc::new(disk.clone()), &settings);
    store.log_options = Options {
        segment_bytes: 1000,
        headroom_bytes: 500,
        ballast_bytes: 4000,
        seed,
    };
    let clock = Clock::new(|| Duration::from_secs(1));
    let server = Server::new(settings, clock, "simulated", Vec::new());
    server.change_mode(|mode| mode.loading = true);
    (server, store)
}

fn start(server: &Server, mut store: Store) -> Result<Steward<'_>, Problem> {
    store.survey(true)?;
    let mut steward = Steward::new(server, store, None);
    steward.load(0).map(|()| steward)
}

/// Runs a server until its disk dies or its time is up.
fn live(disk: &SimulatedDisk, model: &mut Model, rng: &mut Rng, seed: u64) {
    let (server, store) = prepare(disk, rng.u8(..5) > 0, seed);
    if rng.u8(..4) == 0 {
        disk.inject(Fault::DeathAfter(rng.u64(..30)));
    }
    let mut steward = match start(&server, store) {
        Ok(steward) => steward,
        Err(_) if disk.is_dead() => return,
        Err(problem) => panic!("seed {seed}: {problem}"),
    };

    let mut executor = Executor::new(&server);
    let data = read_data(&mut executor);
    let recovered = model.states.iter().rposition(|state| *state == data);
    let recovered = recovered.unwrap_or_else(|| panic!("seed {seed}: {data:?} never was"));
    assert!(
        recovered >= model.after_kill,
        "seed {seed} lost promised writes"
    );
    model.states.truncate(recovered + 1);
    model.after_kill = recovered;

    let is_logging = server.persistence.log().is_some();
    if is_logging {
        model.promise(recovered);
    }
    let mut writer = Writer {
        executor,
        session: Session::new(Client::new(Handle::detached())),
        follower: LogFollower::default(),
        model,
        rng: rng.fork(),
        offsets: is_logging.then(Vec::new),
    };
    for _ in 0..rng.usize(..100) {
        if disk.is_dead() {
            break;
        }
        step(&server, &mut steward, &mut writer, disk);
    }
    assert_eq!(
        read_data(&mut writer.executor),
        writer.model.states[writer.model.latest()]
    );

    if rng.u8(..6) == 0 {
        disk.set_capacity(None);
        server.shut_down();
        if !steward.work(&mut ()) && !disk.is_dead() {
            model.promise(model.latest());
        }
    }
}

fn step(server: &Server, steward: &mut Steward, writer: &mut Writer, disk: &SimulatedDisk) {
    let log = server.persistence.log();
    let state = &server.persistence.state;
    match writer.rng.u8(..64) {
        0..36 => return writer.write(),
        36..48 => return writer.acknowledge(),
        48..52 => return drop(log.map(|log| log.sync())),
        52..56 => return drop(log.map(|log| log.maintain())),
        56 => return disk.set_capacity(writer.rng.bool().then(|| disk.used_bytes())),
        57 | 58 => state.lock().compaction_requested = true,
        59 | 60 => state.lock().save = Some(SaveRequest::default()),
        61 => {
            let mut settings = (*server.settings.current()).clone();
            settings.appendonly = !settings.appendonly;
            server.settings.replace(settings);
        }
        _ => {}
    }

    if writer.rng.u8(..3) == 0 {
        disk.inject(Fault::DeathAfter(writer.rng.u64(..30)));
    }
    let (before, saves) = (writer.model.latest(), state.lock().saves.count);
    steward.work(writer);
    if disk.is_dead() {
        return;
    }
    match (server.persistence.log(), &writer.offsets) {
        (Some(_), None) => {
            writer.model.promise(before);
            writer.offsets = Some(Vec::new());
        }
        (Some(_), Some(_)) => {}
        (None, _) => {
            writer.offsets = None;
            if state.lock().saves.count > saves {
                writer.model.promise(before);
            }
        }
    }
}

#[test]
fn every_crash_schedule_leaves_a_past_state_with_all_that_was_promised() {
    let seeds = std::env::var("MINIUM_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        fastrand::seed(seed);
        let (mut rng, mut disk) = (Rng::with_seed(seed), SimulatedDisk::new(seed));
        let mut model = Model {
            states: vec![Data::default()],
            after_kill: 0,
            after_power_cut: 0,
        };
        for _ in 0..LIVES {
            live(&disk, &mut model, &mut rng, seed);
            disk.set_capacity(None);
            disk = if rng.bool() {
                model.after_kill = model.after_power_cut;
                disk.cut_power()
            } else {
                disk.kill()
            };
        }
    }
}

#[test]
fn a_server_that_was_killed_on_a_full_disk_starts_again() {
    let disk = SimulatedDisk::new(1);
    let (server, store) = prepare(&disk, true, 1);
    start(&server, store).unwrap();
    let log = server.persistence.log().unwrap();
    assert!(log.admits(0, Priority::Ordinary));

    disk.set_capacity(Some(disk.used_bytes()));
    let (server, store) = prepare(&disk.kill(), true, 2);
    start(&server, store).unwrap();
}

#[test]
fn a_server_whose_disk_filled_up_after_it_stopped_starts_again() {
    let disk = SimulatedDisk::new(1);
    let (server, store) = prepare(&disk, true, 1);
    start(&server, store).unwrap();
    server.persistence.log().unwrap().close().unwrap();

    // What is left of a file's last block takes a frame's header, but no new manifest.
    disk.set_capacity(Some(disk.used_bytes() + 64));
    let (server, store) = prepare(&disk.kill(), true, 2);
    start(&server, store).unwrap();
}
