//! The dense form: six bits for every register, least significant first.

use super::registers::{REGISTER_COUNT, Registers};

const REGISTER_BITS: usize = 6;
pub const BYTES: usize = REGISTER_COUNT * REGISTER_BITS / 8;

/// Four registers fill three bytes exactly, so none is split between two such groups.
const GROUP_REGISTERS: usize = 4;
const GROUP_BYTES: usize = 3;
type Group = [u8; GROUP_BYTES];

#[inline]
pub fn get(dense: &[u8], index: usize) -> u8 {
    unpack(dense.as_chunks().0[index / GROUP_REGISTERS])[index % GROUP_REGISTERS]
}

/// Raises a register to at least `rank`.
#[inline]
pub fn raise(dense: &mut [u8], index: usize, rank: u8) {
    let group = &mut dense.as_chunks_mut().0[index / GROUP_REGISTERS];
    let mut ranks = unpack(*group);
    let register = &mut ranks[index % GROUP_REGISTERS];
    *register = rank.max(*register);
    *group = pack(ranks);
}

/// Raises each of `registers` to its counterpart.
pub fn merge_into(dense: &[u8], registers: &mut Registers) {
    for (group, registers) in dense.as_chunks().0.iter().zip(registers.as_chunks_mut().0) {
        let (ranks, known): (_, [u8; GROUP_REGISTERS]) = (unpack(*group), *registers);
        *registers = std::array::from_fn(|at| ranks[at].max(known[at]));
    }
}

pub fn encode(registers: &Registers) -> impl Iterator<Item = u8> {
    registers.as_chunks().0.iter().copied().flat_map(pack)
}

#[inline]
fn unpack([low, middle, high]: Group) -> [u8; GROUP_REGISTERS] {
    let bits = u32::from_le_bytes([low, middle, high, 0]);
    let pairs = bits & 0xFFF | (bits & 0xFF_F000) << 4;
    (pairs & 0x3F_003F | (pairs & 0xFC0_0FC0) << 2).to_le_bytes()
}

#[inline]
fn pack(ranks: [u8; GROUP_REGISTERS]) -> Group {
    let bits = ranks
        .iter()
        .rfold(0, |high, &rank| high << REGISTER_BITS | u32::from(rank));
    let [low, middle, high, _] = bits.to_le_bytes();
    [low, middle, high]
}
