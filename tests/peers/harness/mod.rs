//! Sends the same seeded random commands to Minium and to Redis, and compares what comes back.
//!
//! A test is a table of [`Rule`]s. Each holds a [`template`] for commands, such as
//! `ZADD {key} {?NX|XX} {+float member}`, and says how alike the two replies must be.

mod arguments;
mod pair;
mod rule;
mod template;

use std::env;

use fastrand::Rng;

pub use pair::Pair;
pub use rule::{Rule, custom, exact, near, pairs, popped, sample, scan, unordered};
use template::Template;

/// A command and its arguments.
pub type Command = Vec<Vec<u8>>;

/// Half of the sequences speak RESP2, and half RESP3.
const SEQUENCES: u64 = 4;
const STEPS: u64 = 1500;
const STEPS_BETWEEN_DATA_CHECKS: u64 = 250;
const STEPS_PER_SPOILED_COMMAND: u32 = 12;

/// Runs a table. `{key}` is sometimes `other`, so the `setup` lines should make that a key of
/// another type. They run again now and then.
pub fn compare(setup: &str, rules: &[Rule]) {
    let number = |name| env::var(name).ok().map(|text| text.parse().expect(name));
    let seeds = number("SEED").map_or(0..SEQUENCES, |seed| seed..seed + 1);
    let steps = number("STEPS").unwrap_or(STEPS);
    let templates: Vec<_> = rules
        .iter()
        .map(|rule| Template::parse(rule.template))
        .collect();

    for seed in seeds {
        let mut rng = Rng::with_seed(seed);
        let mut pair = Pair::start(seed);
        for step in 0..steps {
            if step % STEPS_BETWEEN_DATA_CHECKS == 0 {
                pair.compare_data();
                pair.script("DEL other");
                pair.script(setup);
            }
            let chosen = rng.usize(..rules.len());
            let mut commands = templates[chosen].generate(&mut rng);
            if rng.u32(..STEPS_PER_SPOILED_COMMAND) == 0 {
                // The ends of a sequence stay whole, so that each MULTI meets its EXEC.
                let middle = commands.len() / 2;
                spoil(&mut commands[middle], &mut rng);
            }
            for command in &commands {
                rules[chosen].check(&mut pair, command);
            }
        }
        pair.compare_data();
    }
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
