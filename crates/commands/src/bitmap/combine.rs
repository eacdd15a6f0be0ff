//! Bitwise operations between whole strings.

use minium_collections::Bytes;
use minium_keyspace::Lifetime;
use minium_text::bulk;

use crate::prelude::*;

/// Sources are combined this much at a time, so that the result stays in cache.
const BLOCK_BYTES: usize = 4096;

#[derive(Clone, Copy)]
enum Operator {
    And,
    Or,
    Xor,
    Not,
    /// In the first source and in no other.
    Diff,
    /// In another source but not in the first.
    Diff1,
    /// In the first source and in another.
    AndOr,
    /// In exactly one source.
    One,
}

/// Combines strings bit by bit and stores the result. Shorter ones are padded with zeros.
#[command(bitmap, arity = -4, write, denyoom, keys = [overwrite(2), read(3).to(-1)],
    syntax = "AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE destkey key [key ...]")]
fn bitop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (name, destination) = args.parse::<(crate::Word, Key)>()?;
    let keys: Vec<_> = args.rest_keys().collect();
    let operator = parse_operator(&name, keys.len())?;

    let sources = txn.get_all(&keys).into_iter().map(|entry| match entry {
        Some(entry) => entry.text().ok_or(Error::WRONG_TYPE),
        None => Ok(Bytes::Stored(b"")),
    });
    let result = combine(operator, &sources.collect::<Result<Vec<_>>>()?);
    if result.is_empty() {
        txn.delete(destination);
    } else {
        txn.set_text(destination, &result, Lifetime::Forever);
    }
    reply.count(result.len());
    Ok(())
}

fn parse_operator(name: &[u8], sources: usize) -> Result<Operator> {
    let needs = |what: &[u8]| Error::concat(&[b"ERR BITOP ", name, b" must be called with ", what]);
    Ok(match name {
        b"NOT" if sources > 1 => return Err(needs(b"a single source key.")),
        b"DIFF" | b"DIFF1" | b"ANDOR" if sources < 2 => {
            return Err(needs(b"at least two source keys."));
        }
        b"AND" => Operator::And,
        b"OR" => Operator::Or,
        b"XOR" => Operator::Xor,
        b"NOT" => Operator::Not,
        b"DIFF" => Operator::Diff,
        b"DIFF1" => Operator::Diff1,
        b"ANDOR" => Operator::AndOr,
        b"ONE" => Operator::One,
        _ => return Err(Error::SYNTAX),
    })
}

fn combine(operator: Operator, sources: &[Bytes]) -> Vec<u8> {
    // With the longest sources first, each block visits only those that reach it.
    let mut others: Vec<&[u8]> = sources[1..].iter().map(AsRef::as_ref).collect();
    others.sort_unstable_by_key(|source| std::cmp::Reverse(source.len()));
    let first = &*sources[0];
    let len = first
        .len()
        .max(others.first().map_or(0, |other| other.len()));

    let mut result = bulk::to_vec(first);
    result.resize(len, 0);
    let mut scratch = [0; BLOCK_BYTES];
    for (index, block) in result.chunks_mut(BLOCK_BYTES).enumerate() {
        let start = index * BLOCK_BYTES;
        let reaching = others.iter().take_while(|other| other.len() > start);
        let parts = reaching.map(|other| &other[start..]);
        combine_block(operator, block, parts, &mut scratch[..block.len()]);
    }
    if let (Operator::And, Some(shortest)) = (operator, others.last()) {
        result[shortest.len()..].fill(0);
    }
    result
}

/// `block` starts as the first source's. The others count only as far as they reach.
fn combine_block<'a>(
    operator: Operator,
    block: &mut [u8],
    others: impl Iterator<Item = &'a [u8]>,
    scratch: &mut [u8],
) {
    match operator {
        Operator::And => others.for_each(|other| apply(block, other, |a, b| a & b)),
        Operator::Or => others.for_each(|other| apply(block, other, |a, b| a | b)),
        Operator::Xor => others.for_each(|other| apply(block, other, |a, b| a ^ b)),
        Operator::Not => block.iter_mut().for_each(|byte| *byte = !*byte),
        Operator::Diff => others.for_each(|other| apply(block, other, |a, b| a & !b)),
        Operator::Diff1 | Operator::AndOr => {
            scratch.fill(0);
            others.for_each(|other| apply(scratch, other, |a, b| a | b));
            match operator {
                Operator::Diff1 => apply(block, scratch, |first, any| !first & any),
                _ => apply(block, scratch, |first, any| first & any),
            }
        }
        Operator::One => {
            scratch.copy_from_slice(block);
            for other in others {
                for ((once, seen), &byte) in block.iter_mut().zip(&mut *scratch).zip(other) {
                    *once = *once & !byte | byte & !*seen;
                    *seen |= byte;
                }
            }
        }
    }
}

#[inline]
fn apply(target: &mut [u8], source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    for (target, &source) in target.iter_mut().zip(source) {
        *target = operation(*target, source);
    }
}
