//! With four workers, clients see nothing that one thread could not have produced.

mod checker;
mod model;
mod queues;

use std::thread;
use std::time::Instant;

use fastrand::Rng;
use minium_testkit::{Client, Server, show};

use checker::{Call, linearize};
use model::Operation;

const CLIENTS: usize = 6;
const CALLS_PER_CLIENT: usize = 120;
const HISTORIES: u64 = 4;

fn four_workers() -> Server {
    Server::with(&["--threads", "4"])
}

fn call(client: &mut Client, operation: Operation) -> Call {
    let start = Instant::now();
    let replies = client.pipeline(operation.commands());
    Call {
        operation,
        reply: show(replies.last().expect("a reply")),
        start,
        end: Instant::now(),
    }
}

/// Has several clients make random calls at once, and checks what they saw. `choose` is given
/// the client's number and a value that nobody else writes.
fn check_histories(choose: fn(&mut Rng, usize, String) -> Vec<Operation>) {
    let server = four_workers();
    for seed in 0..HISTORIES {
        server.client().check("FLUSHALL", "OK");
        let mut rng = Rng::with_seed(seed);
        let history: Vec<Vec<Call>> = thread::scope(|scope| {
            let start_client = |id| {
                let (mut client, mut rng) = (server.client(), rng.fork());
                scope.spawn(move || {
                    (0..CALLS_PER_CLIENT)
                        .flat_map(|number| choose(&mut rng, id, format!("{id}.{number}")))
                        .map(|operation| call(&mut client, operation))
                        .collect()
                })
            };
            let clients: Vec<_> = (0..CLIENTS).map(start_client).collect();
            clients
                .into_iter()
                .map(|client| client.join().unwrap())
                .collect()
        });
        if let Err(stuck) = linearize(&history) {
            panic!("seed {seed}: no order explains these calls:\n{stuck}");
        }
    }
}

fn two_keys(rng: &mut Rng) -> [usize; 2] {
    let first = rng.usize(..model::KEYS);
    [first, (first + rng.usize(1..model::KEYS)) % model::KEYS]
}

#[test]
fn commands_on_several_keys_are_atomic() {
    check_histories(|rng, _, value| {
        let keys = two_keys(rng);
        vec![match rng.u8(..20) {
            0 => Operation::FlushAll,
            1..6 => Operation::MSet(keys, value),
            6..9 => Operation::MSetNx(keys, value),
            9..11 => Operation::Del(keys),
            11..13 => Operation::Rename(keys),
            _ => Operation::MGetAll,
        }]
    });
}

#[test]
fn transactions_are_isolated_and_watch_sees_every_change() {
    check_histories(|rng, client, value| {
        let keys = two_keys(rng);
        match rng.u8(..4) {
            0 => vec![Operation::MGetAll],
            1 => vec![Operation::Exchange(keys, value)],
            _ => vec![
                Operation::Watch(client, keys[0]),
                Operation::SetIfUnchanged(client, keys[rng.usize(..2)], value),
            ],
        }
    });
}

#[test]
fn blocking_pops_and_moves_take_each_element_in_turn() {
    check_histories(|rng, _, value| {
        let keys = two_keys(rng);
        vec![match rng.u8(..10) {
            0..3 => Operation::RPush(keys[0], value),
            3..7 => Operation::BLPop(keys),
            7..9 => Operation::BLMove(keys),
            _ => Operation::ReadLists,
        }]
    });
}
