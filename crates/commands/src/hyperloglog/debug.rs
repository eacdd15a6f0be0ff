//! Looking inside a HyperLogLog, and testing the implementation.

use minium_collections::{Edit, Text};

use super::registers::{REGISTER_COUNT, estimate, observe};
use super::sketch::{Draft, Sketch};
use super::{parse, sparse};
use crate::Word;
use crate::prelude::*;

/// The self-test compares counts at each power of ten up to this many elements.
const SELF_TEST_DIGITS: u32 = 5;
/// Six standard errors.
const SELF_TEST_TOLERANCE: f64 = 0.05;

/// Shows a HyperLogLog's form, runs or registers, or makes it dense.
#[command(hyperloglog, arity = 3, write, denyoom, admin, keys = update(2),
    syntax = "ENCODING | DECODE | GETREG | TODENSE key")]
fn pfdebug(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (subcommand, key) = args.parse::<(Word, Key)>()?;
    let done = txn.update_existing(key, Event::SILENT, |text: &mut Edit<Text>| {
        let value = text.text();
        let sketch = parse(&value)?;
        match &*subcommand {
            b"ENCODING" => reply.status(if sketch.is_dense() { "dense" } else { "sparse" }),
            b"DECODE" => reply.bulk(describe_runs(sketch)?),
            b"GETREG" | b"TODENSE" => {
                let (registers, was_sparse) = (sketch.registers()?, !sketch.is_dense());
                if was_sparse {
                    let mut draft = Draft::copy_of(sketch);
                    draft.set_dense(&registers);
                    text.set(draft.bytes());
                }
                if &*subcommand == b"TODENSE" {
                    reply.flag(was_sparse);
                } else {
                    reply.array(REGISTER_COUNT);
                    registers.iter().for_each(|&rank| reply.int(rank.into()));
                }
            }
            _ => {
                let lead = b"ERR Unknown PFDEBUG subcommand '";
                return Err(Error::concat(&[lead, subcommand.original, b"'"]));
            }
        }
        Ok(())
    })?;
    done.ok_or(Error::Fixed("ERR The specified key does not exist"))
}

fn describe_runs(sketch: Sketch) -> Result<String> {
    if sketch.is_dense() {
        return Err(Error::Fixed("ERR HLL encoding is not sparse"));
    }
    let runs = sparse::runs(sketch.body()).map(|run| match (run.rank, run.bytes) {
        (0, 1) => format!("z:{}", run.len),
        (0, _) => format!("Z:{}", run.len),
        (rank, _) => format!("v:{rank},{}", run.len),
    });
    Ok(runs.collect::<Vec<_>>().join(" "))
}

/// Checks that both forms of HyperLogLog keep their registers, and that estimates are close.
#[command(hyperloglog, arity = 1, admin)]
fn pfselftest(txn: &mut Txn, _: &mut Args, reply: &mut Reply) -> Result {
    let mut plain = [0; REGISTER_COUNT];
    let (mut growing, mut dense) = (Draft::empty(), Draft::empty());
    dense.set_dense(&plain);

    let mut added = 0u64;
    for count in (0..=SELF_TEST_DIGITS).map(|digits| 10u64.pow(digits)) {
        let observations = (added..count).map(|number| observe(&number.to_le_bytes()));
        added = count;
        for (index, rank) in observations.clone() {
            plain[index] = rank.max(plain[index]);
        }
        for draft in [&mut growing, &mut dense] {
            draft.raise_all(
                observations.clone(),
                txn.policy.max_sparse_hyperloglog_bytes,
            )?;
            if draft.sketch().registers()? != plain {
                return Err(Error::Fixed("TESTFAILED A register holds the wrong rank"));
            }
        }
        if estimate(&plain).abs_diff(count) as f64 > count as f64 * SELF_TEST_TOLERANCE {
            return Err(Error::Fixed("TESTFAILED An estimate is too far off"));
        }
    }
    reply.ok();
    Ok(())
}
