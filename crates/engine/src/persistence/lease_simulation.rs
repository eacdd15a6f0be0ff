//! A queue on a simulated clock and disk, against a plain model. A seed replays a run.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use minium_keyspace::Clock;
use minium_log::{Options, SimulatedDisk};
use minium_resp::Value;

use super::steward::Steward;
use super::{LogFollower, Store};
use crate::client::{Client, Handle};
use crate::executor::Executor;
use crate::session::{Batch, Session, Turn};
use crate::settings::Settings;
use crate::{Server, maintenance};

const DEFAULT_SEEDS: u64 = 12;
const LIVES: usize = 4;
const STEPS: usize = 250;

#[derive(Clone)]
struct Job {
    text: String,
    deliveries: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Leased,
    Delayed,
}

struct Taken {
    job: Job,
    receipt: String,
    at_left: bool,
    state: State,
    taken_at: u64,
    deadline: u64,
    is_last_chance: bool,
}

#[derive(Default)]
struct Model {
    now: u64,
    ready: VecDeque<Job>,
    /// In the order of taking.
    taken: Vec<Taken>,
    dead: VecDeque<Job>,
    redeliveries: i64,
    /// Every receipt there has been.
    receipts: Vec<String>,
}

fn push(list: &mut VecDeque<Job>, at_left: bool, job: Job) {
    list.insert(if at_left { 0 } else { list.len() }, job);
}

fn pop(list: &mut VecDeque<Job>, at_left: bool) -> Option<Job> {
    list.remove(if at_left {
        0
    } else {
        list.len().checked_sub(1)?
    })
}

impl Model {
    fn leased(&self, receipt: &str) -> Option<usize> {
        let is_it = |taken: &Taken| taken.receipt == receipt && taken.state == State::Leased;
        self.taken.iter().position(is_it)
    }

    fn give_up(&mut self, taken: Taken) {
        if taken.is_last_chance {
            push(&mut self.dead, !taken.at_left, taken.job);
        } else {
            push(&mut self.ready, taken.at_left, taken.job);
        }
    }

    fn end_due_leases(&mut self) {
        let now = self.now;
        let due = self.taken.extract_if(.., |taken| taken.deadline < now);
        let (dead, back): (Vec<_>, Vec<_>) = due.partition(|taken| taken.is_last_chance);
        for taken in dead.into_iter().chain(back.into_iter().rev()) {
            self.give_up(taken);
        }
    }

    fn exists(&self) -> bool {
        self.ready.len() + self.taken.len() > 0
    }

    fn info(&self) -> [i64; 5] {
        let mut leased = self.taken.iter().filter(|job| job.state == State::Leased);
        let count = leased.clone().count();
        let age = leased
            .next()
            .map(|job| self.now.saturating_sub(job.taken_at));
        [
            self.ready.len() as i64,
            count as i64,
            (self.taken.len() - count) as i64,
            age.unwrap_or(0) as i64,
            self.redeliveries,
        ]
    }
}

/// One life of a server, with a client that does the same to it and to the model.
struct Life<'a, 's> {
    executor: Executor<'s>,
    session: Session,
    time: Arc<AtomicU64>,
    model: &'a mut Model,
    rng: &'a mut Rng,
}

impl Life<'_, '_> {
    fn call(&mut self, command: String) -> Value {
        self.executor.refresh();
        let turn = &mut Turn {
            executor: &mut self.executor,
            batch: &mut Batch::default(),
            host: &mut (),
            unsent_bytes: 0,
        };
        self.session.run(format!("{command}\r\n").as_bytes(), turn);
        let reply = Value::read(&mut &std::mem::take(&mut self.session.output)[..]).unwrap();
        assert!(!matches!(reply, Value::Error(_)), "{command}: {reply:?}");
        reply
    }

    /// Few texts, so that they repeat; long ones, so that the list spans pages.
    fn new_job(&mut self) -> Job {
        let letter = self.rng.char('a'..'e').to_string();
        Job {
            text: letter.repeat(if self.rng.u8(..4) == 0 { 900 } else { 1 }),
            deliveries: 0,
        }
    }

    fn step(&mut self) {
        let at_left = self.rng.bool();
        match self.rng.u8(..100) {
            0..28 => {
                let (job, side) = (self.new_job(), if at_left { 'L' } else { 'R' });
                self.call(format!("{side}PUSH q {}", job.text));
                push(&mut self.model.ready, at_left, job);
            }
            28..48 => self.take(at_left),
            48..72 => self.settle(),
            72..86 => self.pass_time(),
            86..99 => self.edit(at_left),
            _ => {
                self.call("DEL q".into());
                self.model.ready.clear();
                self.model.taken.clear();
            }
        }
    }

    fn take(&mut self, at_left: bool) {
        let (lease, count, limit) = (self.rng.u64(1..60), self.rng.u8(1..4), self.rng.i64(1..8));
        let end = if at_left { "LEFT" } else { "RIGHT" };
        let reply = self.call(format!(
            "QUEUE.TAKE q {end} {lease} COUNT {count} DEAD dead AFTER {limit}"
        ));
        let (model, delivered) = (&mut *self.model, reply.as_slice().unwrap());
        assert_eq!(delivered.len(), model.ready.len().min(count.into()));
        for delivery in delivered.iter().map(|value| value.as_slice().unwrap()) {
            let mut job = pop(&mut model.ready, at_left).unwrap();
            model.redeliveries += i64::from(job.deliveries > 0);
            job.deliveries += 1;
            assert_eq!(text(&delivery[1]), job.text);
            assert_eq!(delivery[2], Value::Int(job.deliveries));
            model.receipts.push(text(&delivery[0]));
            model.taken.push(Taken {
                receipt: text(&delivery[0]),
                at_left,
                state: State::Leased,
                taken_at: model.now,
                deadline: model.now + lease,
                is_last_chance: job.deliveries >= limit,
                job,
            });
        }
    }

    /// Uses one of the latest receipts, which may well be void.
    fn settle(&mut self) {
        let latest = self.model.receipts.iter().rev().take(6);
        let Some(receipt) = self.rng.choice(latest).cloned() else {
            return;
        };
        let (found, millis) = (self.model.leased(&receipt), self.rng.u64(1..60));
        let (deadline, model) = (self.model.now + millis, &mut *self.model);
        let command = match self.rng.u8(..4) {
            0 => {
                found.map(|at| model.taken.remove(at));
                format!("QUEUE.ACK q {receipt}")
            }
            1 => {
                found.inspect(|&at| model.taken[at].deadline = deadline);
                format!("QUEUE.EXTEND q {receipt} {millis}")
            }
            choice => {
                let delay = if choice == 2 { 0 } else { millis };
                match found {
                    Some(at) if delay > 0 && !model.taken[at].is_last_chance => {
                        model.taken[at].state = State::Delayed;
                        model.taken[at].deadline = deadline;
                    }
                    Some(at) => {
                        let taken = model.taken.remove(at);
                        model.give_up(taken);
                    }
                    None => {}
                }
                format!("QUEUE.NACK q {receipt} DELAY {delay}")
            }
        };
        assert_eq!(self.call(command), Value::Int(found.is_some().into()));
    }

    fn pass_time(&mut self) {
        self.model.now += self.rng.u64(..25);
        self.time.store(self.model.now, Relaxed);
        self.model.end_due_leases();
        if self.rng.bool() {
            self.executor.refresh();
            while maintenance::expire(&mut self.executor) {}
            self.check_list("dead", |model| &model.dead);
        }
    }

    /// Ordinary commands, through which counts of deliveries must follow their elements.
    fn edit(&mut self, at_left: bool) {
        let job = self.new_job();
        let ready = &mut self.model.ready;
        let Some(index) = self.rng.choice(0..ready.len()) else {
            return;
        };
        let (other, new) = (ready[index].text.clone(), job.text.clone());
        let is_other = |job: &Job| job.text == other;
        let command = match self.rng.u8(..5) {
            0 => {
                ready[index] = job;
                format!("LSET q {index} {new}")
            }
            1 => {
                ready.insert(ready.iter().position(is_other).unwrap() + 1, job);
                format!("LINSERT q AFTER {other} {new}")
            }
            2 => {
                for _ in 0..2 {
                    let found = if at_left {
                        ready.iter().position(is_other)
                    } else {
                        ready.iter().rposition(is_other)
                    };
                    found.map(|at| ready.remove(at));
                }
                format!("LREM q {} {other}", if at_left { 2 } else { -2 })
            }
            3 => {
                ready.pop_front();
                ready.pop_back();
                "LTRIM q 1 -2".into()
            }
            _ => {
                pop(ready, at_left);
                format!("{}POP q", if at_left { 'L' } else { 'R' })
            }
        };
        self.call(command);
    }

    fn check(&mut self) {
        if !self.model.exists() {
            self.model.redeliveries = 0;
        }
        self.check_list("q", |model| &model.ready);
        self.check_list("dead", |model| &model.dead);
        let exists = self.call("EXISTS q".into());
        assert_eq!(exists, Value::Int(self.model.exists().into()));
        let info = self.call("QUEUE.INFO q".into());
        let figures = info.as_slice().unwrap().iter().skip(1).step_by(2);
        let figures: Vec<_> = figures.filter_map(Value::as_int).collect();
        assert_eq!(figures, self.model.info());
    }

    fn check_list(&mut self, key: &str, expected: fn(&Model) -> &VecDeque<Job>) {
        let found = self.call(format!("LRANGE {key} 0 -1"));
        let found: Vec<_> = found.as_slice().unwrap().iter().map(text).collect();
        let expected = expected(self.model).iter().map(|job| &job.text);
        assert!(expected.eq(&found), "the list {key} differs");
    }
}

fn text(value: &Value) -> String {
    String::from_utf8(value.as_bytes().unwrap().to_vec()).unwrap()
}

fn live(disk: &SimulatedDisk, model: &mut Model, rng: &mut Rng) {
    let settings = Settings::default();
    let mut store = Store::on_disk(Arc::new(disk.clone()), &settings);
    store.log_options = Options {
        segment_bytes: 20_000,
        headroom_bytes: 5000,
        ballast_bytes: 4000,
        seed: rng.u64(..),
    };
    let time = Arc::new(AtomicU64::new(model.now));
    let source = Arc::clone(&time);
    let clock = Clock::new(move || Duration::from_millis(source.load(Relaxed)));
    let server = Server::new(settings, clock, "simulated", Vec::new());
    server.change_mode(|mode| mode.loading = true);
    store.survey(true).unwrap();
    let mut steward = Steward::new(&server, store, None);
    steward.load(0).unwrap();

    let mut life = Life {
        executor: Executor::new(&server),
        session: Session::new(Client::new(Handle::detached())),
        time,
        model,
        rng,
    };
    let mut follower = LogFollower::default();
    life.check();
    for _ in 0..STEPS {
        life.step();
        life.check();
        follower.flush(&server);
        server.persistence.log().map(|log| log.maintain());
        if life.rng.usize(..STEPS) == 0 {
            server.persistence.state.lock().compaction_requested = true;
            steward.work(&mut ());
        }
    }
}

#[test]
fn a_queue_follows_its_model_through_crashes_and_jumps_of_the_clock() {
    let seeds = std::env::var("MINIUM_SEEDS").map_or(DEFAULT_SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let (mut rng, mut disk) = (Rng::with_seed(seed), SimulatedDisk::new(seed));
        let mut model = Model {
            now: 1_000_000,
            ..Model::default()
        };
        for _ in 0..LIVES {
            live(&disk, &mut model, &mut rng);
            disk = disk.kill();
            // After a failover the clock may be behind.
            model.now = model.now + rng.u64(..400) - 200;
            model.end_due_leases();
        }
        let distinct: HashSet<_> = model.receipts.iter().collect();
        assert_eq!(distinct.len(), model.receipts.len());
    }
}
