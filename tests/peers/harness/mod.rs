//! Sends the same seeded random commands to Minium and to Redis, and compares what comes back.
//!
//! A test is a table of [`Rule`]s. Each holds a [`template`] for commands, such as
//! `ZADD {key} {?NX|XX} {+float member}`, and says how alike the two replies must be.

mod arguments;
mod crash;
mod pair;
mod replicas;
mod rule;
mod template;

use std::ops::Range;
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use minium_testkit::Server;

use crash::{assert_is_copy, assert_survives_a_crash};
pub use pair::Pair;
use replicas::Replicas;
pub use replicas::STRICT;
pub use rule::{Rule, custom, exact, near, pairs, popped, sample, scan, unordered};
use template::Template;

/// A command and its arguments.
pub type Command = Vec<Vec<u8>>;

/// Half of the sequences speak RESP2, and half RESP3. One is also replicated.
const SEQUENCES: u64 = 4;
/// In this one, half of the single commands go through a script.
const SCRIPTED: u64 = 2;
const STEPS: u64 = 1500;
const STEPS_BETWEEN_DATA_CHECKS: u64 = 250;
const STEPS_PER_SPOILED_COMMAND: u32 = 12;
/// Tables keep to the first three databases.
const DATABASES: u8 = 3;
/// The longest time that `{moment}` gives.
const MOMENT_MILLIS: u64 = 10;

/// Runs a table. `{key}` is sometimes `other`, so the `setup` lines should make that a key of
/// another type. They run again now and then. At the end, Minium's data must survive `kill -9`.
pub fn compare(setup: &str, rules: &[Rule]) {
    let (seeds, steps) = extent();
    let templates: Vec<_> = rules
        .iter()
        .map(|rule| Template::parse(rule.template))
        .collect();

    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let mut pair = Pair::start(seed);
        let mut replicas = (seed % SEQUENCES == 0).then(|| Replicas::attach(&pair));
        for step in 0..steps {
            if step % STEPS_BETWEEN_DATA_CHECKS == 0 {
                pair.compare_data();
                replicas.iter().for_each(|it| it.compare(&pair));
                pair.script("DEL other");
                pair.script(setup);
            }
            // Recovery then starts from a snapshot that was taken amid writes.
            if seed % SEQUENCES >= SEQUENCES / 2 && step == steps * 9 / 10 {
                pair.minium_server().client().call("BGREWRITEAOF");
            }
            let chosen = rng.usize(..rules.len());
            let mut commands = templates[chosen].generate(&mut rng);
            if rng.u32(..STEPS_PER_SPOILED_COMMAND) == 0 {
                // The ends of a sequence stay whole, so that each MULTI meets its EXEC.
                let middle = commands.len() / 2;
                spoil(&mut commands[middle], &mut rng);
            }
            pair.is_scripted = seed % SEQUENCES == SCRIPTED && commands.len() == 1 && step % 2 == 0;
            for command in &commands {
                rules[chosen].check(&mut pair, command);
                replicas.iter_mut().for_each(|it| it.send(command));
            }
            pair.is_scripted = false;
        }
        pair.compare_data();
        replicas.iter().for_each(|it| it.compare(&pair));
        assert_survives_a_crash(pair.minium_server(), seed);
    }
}

/// Sends commands to Minium alone, and checks every so often that its data survives `kill -9`,
/// and is the same on a replica.
pub fn crash_repeatedly(templates: &[&str]) {
    let (seeds, steps) = extent();
    let templates: Vec<_> = templates.iter().copied().map(Template::parse).collect();

    for seed in seeds {
        let (mut rng, mut server) = (Rng::with_seed(seed), Server::start());
        let replica = (seed % SEQUENCES == 0).then(Server::start);
        replica.iter().for_each(|replica| replica.follow(&server));
        for _ in 0..steps.div_ceil(STEPS_BETWEEN_DATA_CHECKS) {
            let mut client = server.client();
            for _ in 0..STEPS_BETWEEN_DATA_CHECKS {
                if rng.u64(..STEPS_BETWEEN_DATA_CHECKS) == 0 {
                    client.call("BGREWRITEAOF");
                }
                for command in templates[rng.usize(..templates.len())].generate(&mut rng) {
                    client.call_args(&command);
                }
            }
            thread::sleep(Duration::from_millis(2 * MOMENT_MILLIS));
            assert_survives_a_crash(&mut server, seed);
            replica
                .iter()
                .for_each(|replica| assert_is_copy(replica, &server));
        }
    }
}

/// The seeds to run, and the steps for each.
fn extent() -> (Range<u64>, u64) {
    let number = |name| env::var(name).ok().map(|text| text.parse().expect(name));
    let seeds = number("SEED").map_or(0..SEQUENCES, |seed| seed..seed + 1);
    (seeds, number("STEPS").unwrap_or(STEPS))
}

/// Makes one of the slips that people make, so that errors are compared too.
fn spoil(command: &mut Command, rng: &mut Rng) {
    let last = command.len() - 1;
    match rng.u8(..4) {
        0 if last > 0 => drop(command.remove(last)),
        1 if last > 0 => command[rng.usize(1..=last)] = b"bogus".to_vec(),
        2 => command.push(b"bogus".to_vec()),
        _ => command
            .iter_mut()
            .for_each(|word| word.make_ascii_lowercase()),
    }
}
