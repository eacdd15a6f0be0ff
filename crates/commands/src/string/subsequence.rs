//! The longest common subsequence of two strings.

use std::ops::Range;

use crate::prelude::*;

/// A stretch that both strings share.
struct Run {
    in_first: Range<usize>,
    in_second: Range<usize>,
}

/// Returns the longest common subsequence of two strings, its length, or where it lies.
#[command(string, arity = -3, readonly, keys = read(1).to(2),
    syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]")]
fn lcs(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let max_table_bytes = txn.policy.max_string_bytes;
    let texts = txn
        .get_all(&[args.parse()?, args.parse()?])
        .into_iter()
        .map(|entry| {
            let error = Error::Fixed("ERR The specified keys must contain string values");
            entry.map(|entry| entry.text().ok_or(error)).transpose()
        });
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let [first, second] = [0, 1].map(|index| texts[index].as_deref().unwrap_or_default());

    let (mut length_only, mut positions, mut with_lengths, mut min_length) =
        (false, false, false, 0);
    while let Some(option) = args.option() {
        match &*option {
            b"LEN" => length_only = true,
            b"IDX" => positions = true,
            b"WITHMATCHLEN" => with_lengths = true,
            b"MINMATCHLEN" => min_length = args.parse::<i64>()?.max(0) as usize,
            _ => return Err(Error::SYNTAX),
        }
    }
    if length_only && positions {
        return Err(Error::Fixed(
            "ERR If you want both the length and indexes, please just use IDX.",
        ));
    }
    if (first.len() + 1).saturating_mul((second.len() + 1) * size_of::<u32>()) > max_table_bytes {
        return Err(Error::Fixed(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }

    let mut runs = shared_runs(first, second);
    let length = runs.iter().map(|run| run.in_first.len()).sum();
    if length_only {
        reply.count(length);
    } else if positions {
        runs.retain(|run| run.in_first.len() >= min_length);
        reply.map(2);
        reply.field("matches").array(runs.len());
        runs.iter()
            .for_each(|run| describe(run, with_lengths, reply));
        reply.field("len").count(length);
    } else {
        let parts: Vec<_> = runs
            .into_iter()
            .rev()
            .map(|run| &first[run.in_first])
            .collect();
        reply.bulk(parts.concat());
    }
    Ok(())
}

fn describe(run: &Run, with_length: bool, reply: &mut Reply) {
    reply.array(2 + usize::from(with_length));
    for range in [&run.in_first, &run.in_second] {
        reply.array(2);
        reply.count(range.start);
        reply.count(range.end - 1);
    }
    if with_length {
        reply.count(run.in_first.len());
    }
}

/// The runs of the subsequence, last first.
fn shared_runs(first: &[u8], second: &[u8]) -> Vec<Run> {
    // Cell (i, j) is the answer's length for the first i and the first j bytes.
    let width = second.len() + 1;
    let mut lengths = vec![0u32; (first.len() + 1) * width];
    for (i, byte) in first.iter().enumerate() {
        let (above, row) = lengths[i * width..][..2 * width].split_at_mut(width);
        let mut left = 0;
        for ((cell, above), other) in row[1..].iter_mut().zip(above.windows(2)).zip(second) {
            left = left.max(above[1]).max(above[0] + u32::from(byte == other));
            *cell = left;
        }
    }

    let mut runs = Vec::new();
    let (mut i, mut j) = (first.len(), second.len());
    while i > 0 && j > 0 {
        let pairs = first[..i].iter().rev().zip(second[..j].iter().rev());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        if shared > 0 {
            runs.push(Run {
                in_first: i - shared..i,
                in_second: j - shared..j,
            });
            (i, j) = (i - shared, j - shared);
        } else if lengths[(i - 1) * width + j] > lengths[i * width + j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}
