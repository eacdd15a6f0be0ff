//! Member expiry on a simulated clock, under each policy.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use minium_collections::{Edit, Set, UnixMillis};
use minium_keyspace::{Clock, Event, Expiry, Key, Keyspace, Txn};

struct Simulation {
    keyspace: Keyspace,
    millis: Arc<AtomicU64>,
}

fn key() -> Key<'static> {
    Key::new(b"k")
}

impl Simulation {
    /// Holds a set whose members are 0, 1, 2... with these deadlines.
    fn with_set(deadlines: impl IntoIterator<Item = Option<UnixMillis>>) -> Self {
        let millis = Arc::new(AtomicU64::new(0));
        let source = Arc::clone(&millis);
        let clock = Clock::new(move || Duration::from_millis(source.load(Relaxed)));
        let keyspace = Keyspace::new(1, clock);
        let simulation = Self { keyspace, millis };
        simulation.run(0, Expiry::Delete, |txn| {
            change(txn, |set| {
                for (member, deadline) in deadlines.into_iter().enumerate() {
                    set.insert(member.to_string().as_bytes());
                    set.set_member_deadline(member.to_string().as_bytes(), deadline);
                }
            });
        });
        simulation
    }

    /// Runs a transaction at a time, and returns its result and the words of its effects.
    fn run<R>(
        &self,
        millis: u64,
        expiry: Expiry,
        action: impl FnOnce(&mut Txn) -> R,
    ) -> (R, String) {
        self.millis.store(millis, Relaxed);
        self.keyspace.clock().advance();
        let mut txn = Txn::new(&self.keyspace, fastrand::Rng::with_seed(0));
        (txn.policy.expiry, txn.policy.records_effects) = (expiry, true);
        assert!(txn.try_begin(&[key().shard() as u16]));
        let result = action(&mut txn);
        let mut effects = Vec::new();
        if !txn.effects().is_empty() {
            txn.effects()
                .write_to(&mut Some(0), |bytes| effects.extend(bytes));
        }
        txn.release();
        let effects = String::from_utf8(effects).unwrap();
        let words = effects.lines().filter(|line| !line.starts_with(['*', '$']));
        (result, words.collect::<Vec<_>>().join(" "))
    }

    /// The size of the set, if it is there, and the effects of looking.
    fn look(&self, millis: u64, expiry: Expiry) -> (Option<usize>, String) {
        self.run(millis, expiry, |txn| {
            let among_others = txn.read_all::<Set>(&[key()]).unwrap()[0].map(|set| set.len());
            let alone = txn.read::<Set>(key()).unwrap().map(|set| set.len());
            assert_eq!(alone, among_others);
            alone
        })
    }
}

fn change(txn: &mut Txn, change: impl FnOnce(&mut Edit<Set>)) {
    let change = |set: &mut Edit<Set>| {
        change(set);
        Ok(())
    };
    txn.update(key(), Event::UNNAMED, change).unwrap();
}

#[test]
fn an_access_removes_due_members_and_records_that() {
    let simulation = Simulation::with_set([Some(20), Some(10), Some(30)]);
    assert_eq!(simulation.look(10, Expiry::Delete), (Some(3), "".into()));
    assert_eq!(
        simulation.look(21, Expiry::Delete),
        (Some(1), "SREM k 1 0".into())
    );
    assert_eq!(simulation.look(31, Expiry::Delete), (None, "DEL k".into()));
}

#[test]
fn a_replica_hides_due_members_and_follows_its_primary() {
    let simulation = Simulation::with_set([Some(10), Some(20), Some(30)]);
    assert_eq!(simulation.look(11, Expiry::Hide), (Some(2), "".into()));
    assert_eq!(simulation.look(21, Expiry::Hide), (Some(1), "".into()));
    assert_eq!(simulation.look(31, Expiry::Hide), (None, "".into()));
    assert_eq!(simulation.look(31, Expiry::Ignore), (Some(3), "".into()));

    // The primary saved a member in time, and that news arrives late.
    simulation.run(32, Expiry::Ignore, |txn| {
        change(txn, |set| set.set_member_deadline(b"0", None))
    });
    assert_eq!(simulation.look(33, Expiry::Hide), (Some(1), "".into()));
    assert_eq!(
        simulation.look(34, Expiry::Delete),
        (Some(1), "SREM k 1 2".into())
    );
    assert_eq!(simulation.look(35, Expiry::Hide), (Some(1), "".into()));
}

#[test]
fn the_sweep_removes_a_wave_in_bounded_steps_and_returns_for_later_members() {
    let wave = std::iter::repeat_n(Some(10), 5000);
    let simulation = Simulation::with_set(wave.chain([Some(50), None]));
    let sweep = |millis| {
        simulation.run(millis, Expiry::Delete, |txn| txn.sweep(key().shard()));
        simulation.look(millis, Expiry::Ignore).0.unwrap()
    };
    assert!((3..5002).contains(&sweep(11)));
    while simulation.keyspace.is_due(key().shard()) {
        sweep(11);
    }
    assert_eq!(sweep(11), 2);
    assert_eq!(sweep(51), 1);
}
