//! The mathematics: which register an element raises, and what the registers say of the count.
//!
//! The estimator is Otmar Ertl's, from "New cardinality estimation algorithms for HyperLogLog
//! sketches". Its steps are in the order that gives Redis's counts to the last digit.

use std::f64::consts::LOG2_E;

const INDEX_BITS: u32 = 14;
const RANK_BITS: usize = (u64::BITS - INDEX_BITS) as usize;
pub const REGISTER_COUNT: usize = 1 << INDEX_BITS;
const HASH_SEED: u64 = 0xadc8_3b19;
const LANES: usize = 8;

pub type Registers = [u8; REGISTER_COUNT];

/// The register that `element` belongs to, and the rank that it raises it to.
#[inline]
pub fn observe(element: &[u8]) -> (usize, u8) {
    let hash = murmur_hash_64a(element);
    let rank = (hash >> INDEX_BITS | 1 << RANK_BITS).trailing_zeros() + 1;
    (hash as usize % REGISTER_COUNT, rank as u8)
}

/// The indexes and ranks of the registers that are higher than in `base`.
pub fn raised<'a>(
    registers: &'a Registers,
    base: &'a Registers,
) -> impl Iterator<Item = (usize, u8)> + 'a {
    const BLOCK: usize = 32;
    let blocks = std::iter::zip(registers.as_chunks::<BLOCK>().0, base.as_chunks().0);
    blocks
        .enumerate()
        .filter(|(_, (block, base))| block != base)
        .flat_map(|(number, _)| number * BLOCK..(number + 1) * BLOCK)
        .filter(|&index| registers[index] > base[index])
        .map(|index| (index, registers[index]))
}

/// Estimates how many distinct elements have been observed.
pub fn estimate(registers: &Registers) -> u64 {
    // Neighbours often hold the same rank; a histogram for each lane keeps them from queueing.
    let mut lanes = [[0u16; 64]; LANES];
    for block in registers.as_chunks::<{ 8 * LANES }>().0 {
        // A sparse sketch has few words in use, and a mask finds them with few branches.
        let words = block.as_chunks::<LANES>().0;
        let is_used = |word: &[u8; LANES]| u8::from(u64::from_ne_bytes(*word) != 0);
        if block.iter().fold(0, |any, rank| any | rank) == 0 {
            continue;
        }
        let mut used = words
            .iter()
            .rfold(0, |mask, word| mask << 1 | is_used(word));
        while used != 0 {
            for (lane, rank) in lanes.iter_mut().zip(words[used.trailing_zeros() as usize]) {
                lane[usize::from(rank) % 64] += 1;
            }
            used &= used - 1;
        }
    }
    let with_rank = |rank: usize| f64::from(lanes.iter().map(|lane| lane[rank]).sum::<u16>());

    let total = REGISTER_COUNT as f64;
    let zeros = total - (1..64).map(with_rank).sum::<f64>();
    let saturated = total * tau((total - with_rank(RANK_BITS + 1)) / total);
    let sum = (1..=RANK_BITS).rfold(saturated, |sum, rank| (sum + with_rank(rank)) * 0.5)
        + total * sigma(zeros / total);
    (LOG2_E / 2.0 * total * total / sum).round() as i64 as u64
}

/// Corrects for the share `x` of registers that are still zero.
fn sigma(mut x: f64) -> f64 {
    if x == 1.0 {
        return f64::INFINITY;
    }
    let (mut weight, mut sum) = (1.0, x);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (weight, sum) = (weight * 2.0, next);
    }
}

/// Corrects for the share `1 - x` of registers that are saturated.
fn tau(mut x: f64) -> f64 {
    if x == 0.0 || x == 1.0 {
        return 0.0;
    }
    let (mut weight, mut sum) = (0.5, 1.0 - x);
    loop {
        x = x.sqrt();
        let next = sum - (1.0 - x).powi(2) * weight;
        if next == sum {
            return sum / 3.0;
        }
        (weight, sum) = (weight / 2.0, next);
    }
}

#[inline]
fn murmur_hash_64a(bytes: &[u8]) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let multiply = |value: u64| value.wrapping_mul(MULTIPLIER);
    let fold = |value: u64| value ^ value >> 47;

    let (words, tail) = bytes.as_chunks();
    let mut hash = HASH_SEED ^ multiply(bytes.len() as u64);
    for &word in words {
        hash = multiply(hash ^ multiply(fold(multiply(u64::from_le_bytes(word)))));
    }
    if !tail.is_empty() {
        hash = multiply(
            hash ^ tail
                .iter()
                .rfold(0, |high, &low| high << 8 | u64::from(low)),
        );
    }
    fold(multiply(fold(hash)))
}
