//! Three whole servers with cut links, crashes and promotions. A seed replays a run.
//!
//! Throughout, equal replication ids and offsets must mean equal data. At the end all converge.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use minium_keyspace::Clock;
use minium_log::{Fault, Offset, Options, SimulatedDisk};
use minium_net::Peer;
use minium_rdb::payload;

use super::Store;
use super::steward::Steward;
use crate::client::{Client, Handle};
use crate::executor::{Executor, Host};
use crate::replication::{self, Failure, Link};
use crate::session::{Batch, Pause, Session, Turn};
use crate::settings::{SettingValue, Settings};
use crate::{Server, maintenance};

const DEFAULT_SEEDS: u64 = 12;
const NODES: usize = 3;
const STEPS: usize = 250;

/// Each key of each database, with its value and deadline.
type Data = BTreeMap<(usize, Vec<u8>), (Vec<u8>, Option<i64>)>;

struct Connection {
    executor: Executor<'static>,
    session: Session,
    rng: Rng,
}

impl Connection {
    fn new(server: &'static Server, rng: Rng) -> Self {
        Self {
            executor: Executor::new(server),
            session: Session::new(Client::new(Handle::detached())),
            rng,
        }
    }

    fn run(&mut self, input: &[u8]) -> Pause {
        let turn = &mut Turn {
            executor: &mut self.executor,
            batch: &mut Batch::default(),
            host: &mut (),
            unsent_bytes: 0,
        };
        self.session.run(input, turn)
    }

    fn call(&mut self, commands: &str) {
        self.run(format!("{}\r\n", commands.replace(';', "\r\n")).as_bytes());
        self.session.output.clear();
    }

    /// A replica refuses it.
    fn write(&mut self) {
        let [a, b, n] = [4, 4, 100].map(|limit| self.rng.u8(..limit));
        let command = match self.rng.u8(..12) {
            0 => format!("SELECT {}", a % 2),
            1 => format!("SET text{a} {n} PX {}", 1 + n),
            2 => format!("APPEND text{a} {n}"),
            3 => format!("SADD set{a} {n} {b};SPOP set{b}"),
            4 => format!("MULTI;LMOVE list{a} list{b} LEFT RIGHT;INCR count;EXEC"),
            5 => format!("QUEUE.TAKE list{a} LEFT {} DEAD list{b}x AFTER 2", 1 + n),
            6 if n < 10 => "SWAPDB 0 1".into(),
            _ => format!("RPUSH list{a} {n}"),
        };
        self.call(&command);
    }
}

/// Writes while a snapshot is taken.
impl Host for Connection {
    fn serve_others(&mut self) {
        if self.rng.u16(..500) == 0 {
            self.write();
        }
    }
}

/// One run of a server, from its start to its crash.
struct Life {
    server: &'static Server,
    disk: SimulatedDisk,
    steward: RefCell<Steward<'static>>,
    client: RefCell<Connection>,
    is_over: Cell<bool>,
}

impl Life {
    fn is_dead(&self) -> bool {
        self.is_over.get() || self.disk.is_dead()
    }

    fn work(&self) {
        if !self.is_dead() && !(self.steward.borrow_mut()).work(&mut *self.client.borrow_mut()) {
            assert!(self.disk.is_dead(), "the steward stopped the server");
        }
    }
}

impl Host for Rc<Life> {
    fn serve_others(&mut self) {
        // Even on a dead disk, so that the link gets its answer.
        self.steward.borrow_mut().work(&mut ());
    }
}

/// A replica's end of a connection. The primary runs whenever this is used.
struct Socket {
    primary: Rc<Life>,
    far_end: Connection,
    in_flight: VecDeque<u8>,
    bytes_until_cut: usize,
    millis: Arc<AtomicU64>,
}

impl Socket {
    fn run_primary(&mut self, input: &[u8]) -> io::Result<()> {
        let server = self.primary.server;
        if self.primary.is_dead() || self.far_end.run(input) == Pause::Dropped {
            return Err(ErrorKind::ConnectionReset.into());
        }
        // As in a worker, output leaves only once the log has all that it may show.
        let horizon = server.persistence.mode().flush(server);
        if horizon.safe >= horizon.tail {
            self.in_flight.extend(self.far_end.session.output.drain(..));
        }
        Ok(())
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.in_flight.is_empty() {
            self.millis.fetch_add(1, Relaxed);
            self.primary.work();
            self.run_primary(&[])?;
        }
        let count = (buffer.len().min(self.bytes_until_cut)).min(self.far_end.rng.usize(1..600));
        if self.in_flight.is_empty() {
            return Err(ErrorKind::WouldBlock.into());
        }
        let count = self.in_flight.read(&mut buffer[..count])?;
        self.bytes_until_cut -= count;
        Ok(count)
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.run_primary(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.far_end.session.client.reset(self.primary.server);
    }
}

struct Node {
    life: Rc<Life>,
    /// The link's, which also sees expired keys.
    executor: Executor<'static>,
    link: Option<(u64, Link<'static, Socket>)>,
}

impl Node {
    /// A node's number is its port.
    fn start(
        disk: SimulatedDisk,
        primary: Option<usize>,
        world: (&mut Rng, &Arc<AtomicU64>),
    ) -> Self {
        let (rng, millis) = (world.0, Arc::clone(world.1));
        let replicaof = primary.map(|port| format!("node {port}"));
        let settings = Settings {
            appendonly: rng.u8(..4) > 0,
            auto_aof_rewrite_min_size: SettingValue::parse("3000").unwrap(),
            repl_backlog_size: SettingValue::parse("2000").unwrap(),
            replicaof: SettingValue::parse(&replicaof.unwrap_or_default()).unwrap(),
            ..Settings::default()
        };
        let mut store = Store::on_disk(Arc::new(disk.clone()), &settings);
        store.log_options = Options {
            segment_bytes: 1000,
            ..Options::new(0)
        };
        let clock = Clock::new(move || Duration::from_millis(millis.load(Relaxed)));
        // Sockets outlive the servers that they lead to.
        let server = &*Box::leak(Box::new(Server::new(settings, clock, "", Vec::new())));
        server.change_mode(|mode| mode.loading = true);
        store.survey(true).unwrap();
        let mut steward = Steward::new(server, store, None);
        steward.load(0).unwrap();

        let life = Life {
            server,
            disk,
            steward: RefCell::new(steward),
            client: RefCell::new(Connection::new(server, rng.fork())),
            is_over: Cell::new(false),
        };
        Self {
            life: Rc::new(life),
            executor: Executor::for_link(server),
            link: None,
        }
    }

    fn primary(&self) -> Option<usize> {
        let settings = self.life.server.settings.current();
        Some(settings.replicaof.as_ref()?.port.into())
    }

    fn call(&self, commands: &str) {
        self.life.client.borrow_mut().call(commands);
    }

    /// `None` if the server keeps no stream.
    fn position(&self) -> Option<(String, Offset)> {
        let persistence = &self.life.server.persistence;
        let mode = persistence.mode();
        let has_stream = mode.log.is_some() || mode.backlog.is_some();
        has_stream.then(|| (persistence.history().id, mode.tail()))
    }

    fn data(&mut self) -> Data {
        let mut data = Data::new();
        self.executor.begin(&[], true);
        for db in 0..2 {
            self.executor.txn.select(db);
            self.executor.txn.scan(0, usize::MAX, |entry| {
                let value = (payload::dump(entry), entry.deadline());
                data.insert((db, entry.key().to_vec()), value);
            });
        }
        self.executor.commit();
        data
    }
}

struct World {
    seed: u64,
    rng: Rng,
    millis: Arc<AtomicU64>,
    nodes: Vec<Node>,
    seen: HashMap<(String, Offset), Data>,
    partial_syncs: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        fastrand::seed(seed);
        let (mut rng, millis) = (Rng::with_seed(seed), Arc::new(AtomicU64::new(1000)));
        let start = |index| {
            let disk = SimulatedDisk::new(rng.u64(..));
            Node::start(disk, (index > 0).then_some(0), (&mut rng, &millis))
        };
        Self {
            nodes: (0..NODES).map(start).collect(),
            seed,
            rng,
            millis,
            seen: HashMap::new(),
            partial_syncs: 0,
        }
    }

    fn step(&mut self) {
        let (index, other) = (self.rng.usize(..NODES), self.rng.usize(..NODES));
        let node = &mut self.nodes[index];
        let log = node.life.server.persistence.log();
        match self.rng.u8(..100) {
            0..35 => (0..3).for_each(|_| node.life.client.borrow_mut().write()),
            35..70 => {
                let bytes_until_cut = self.rng.usize(..4000) << (8 * self.rng.u8(..2));
                (0..3).for_each(|_| self.follow(index, bytes_until_cut));
            }
            70..76 => {
                self.millis.fetch_add(self.rng.u64(..80), Relaxed);
                let executor = &mut node.life.client.borrow_mut().executor;
                executor.refresh();
                maintenance::expire(executor);
                replication::maintain(executor);
            }
            76..80 => drop(log.map(|log| log.maintain().and_then(|()| log.sync()))),
            80..83 => node.link = None,
            83..85 => node.call("REPLICAOF NO ONE"),
            85..90 if other != index => node.call(&format!("REPLICAOF node {other}")),
            90..92 => node.call("BGREWRITEAOF"),
            92..94 => node.call("MULTI;BGSAVE;EXEC"),
            94 => node.call("MULTI;CONFIG SET appendonly no;EXEC"),
            95 => node.call("MULTI;CONFIG SET appendonly yes;EXEC"),
            96 => node.life.disk.inject(Fault::DeathAfter(self.rng.u64(..40))),
            97.. => node.life.is_over.set(true),
            _ => {}
        }
        self.nodes[index].life.work();
        self.restart_the_dead();
        self.check(index);
    }

    /// Lets a replica's link take one step, opening it if need be.
    fn follow(&mut self, index: usize, bytes_until_cut: usize) {
        let primary = self.nodes[index].primary();
        let primary = primary.map(|primary| Rc::clone(&self.nodes[primary].life));
        let node = &mut self.nodes[index];
        let (Some(primary), false) = (primary, node.life.is_dead()) else {
            return;
        };
        let number = node.life.server.persistence.mode().link.unwrap();
        let link = match node.link.take().filter(|(own, _)| *own == number) {
            Some((_, mut link)) => link.step(&mut node.executor).map(|()| link),
            None => {
                let socket = Socket {
                    far_end: Connection::new(primary.server, self.rng.fork()),
                    primary,
                    in_flight: VecDeque::new(),
                    bytes_until_cut,
                    millis: Arc::clone(&self.millis),
                };
                let host = &mut Rc::clone(&node.life);
                Link::open(&mut node.executor, host, number, socket, Peer::default())
            }
        };
        match link {
            Ok(link) => node.link = Some((number, link)),
            Err(Failure::Unusable(reason)) => panic!("seed {}: {reason}", self.seed),
            Err(failure) => replication::conclude(&mut node.executor, number, failure),
        }
    }

    fn restart_the_dead(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.life.is_dead()) {
            node.life.is_over.set(true);
            self.partial_syncs += node.life.server.total(|stats| stats.partial_syncs.get());
            let disk = match self.rng.bool() {
                true => node.life.disk.cut_power(),
                false => node.life.disk.kill(),
            };
            // Its configuration may not have been rewritten.
            let primary = node.primary().filter(|_| self.rng.u8(..4) > 0);
            *node = Node::start(disk, primary, (&mut self.rng, &self.millis));
        }
    }

    fn check(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if let Some(position) = node.position() {
            let data = node.data();
            let first = self.seen.entry(position.clone()).or_insert(data.clone());
            assert!(
                *first == data,
                "seed {}: {position:?} has two meanings",
                self.seed
            );
        }
    }

    /// Makes the first node everyone's primary, with nothing failing any more.
    fn converge(&mut self) {
        self.nodes
            .iter()
            .for_each(|node| node.life.is_over.set(node.life.is_dead()));
        self.nodes.iter().for_each(|node| node.life.disk.heal());
        self.restart_the_dead();
        self.nodes[0].call("REPLICAOF NO ONE;INCR last");
        for index in 1..NODES {
            self.nodes[index].call("REPLICAOF node 0");
            let has_converged = (0..1000).any(|_| {
                self.follow(index, usize::MAX);
                self.nodes[index].position() == self.nodes[0].position()
                    && self.nodes[index].link.is_some()
            });
            assert!(
                has_converged,
                "seed {}: node {index} never caught up",
                self.seed
            );
            assert!(
                self.nodes[index].data() == self.nodes[0].data(),
                "seed {}",
                self.seed
            );
        }
    }
}

#[test]
fn every_schedule_of_faults_ends_with_equal_data() {
    let seeds = std::env::var("MINIUM_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    let mut partial_syncs = 0;
    for seed in 0..seeds {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        world.converge();
        partial_syncs += world.partial_syncs;
    }
    assert!(partial_syncs > 0, "every sync was a full one");
}
