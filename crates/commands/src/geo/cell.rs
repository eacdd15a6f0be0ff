//! The grid behind geohashes. At step n it has 2^n rows and columns, and a cell's hash is the bits
//! of its column and row interleaved, so the finest cells within any cell are one range of scores.

use minium_collections::sorted_set::Cut;

use super::point::Point;

/// The step of scores, whose 52 bits a double holds exactly.
pub(super) const FINEST_STEP: u32 = 26;
pub(super) const LONGITUDES: Axis = Axis { limit: 180.0 };
/// As far as the Web Mercator projection goes.
pub(super) const LATITUDES: Axis = Axis {
    limit: 85.051_128_78,
};

/// The degrees from `-limit` to `limit`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) limit: f64,
}

impl Axis {
    pub(super) fn index(self, degrees: f64, step: u32) -> u32 {
        ((degrees + self.limit) / (2.0 * self.limit) * f64::from(1 << step)) as u32
    }

    fn edges(self, index: u32, step: u32) -> (f64, f64) {
        let edge = |index: f64| index / f64::from(1 << step) * (2.0 * self.limit) - self.limit;
        (edge(index.into()), edge(f64::from(index) + 1.0))
    }

    fn middle(self, index: u32, step: u32) -> f64 {
        let (low, high) = self.edges(index, step);
        ((low + high) / 2.0).clamp(-self.limit, self.limit)
    }
}

/// A rectangle of longitudes and latitudes.
#[derive(Clone, Copy)]
pub(super) struct Edges {
    pub(super) west: f64,
    pub(super) east: f64,
    pub(super) south: f64,
    pub(super) north: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cell {
    pub(super) column: u32,
    pub(super) row: u32,
    pub(super) step: u32,
}

impl Cell {
    pub(super) fn around(point: Point, step: u32) -> Self {
        Self {
            column: LONGITUDES.index(point.longitude, step),
            row: LATITUDES.index(point.latitude, step),
            step,
        }
    }

    pub(super) fn of_hash(hash: u64) -> Self {
        Self {
            column: gather(hash >> 1),
            row: gather(hash),
            step: FINEST_STEP,
        }
    }

    pub(super) fn hash(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }

    /// The range of scores of the places in this cell.
    pub(super) fn scores(self) -> (Cut<'static>, Cut<'static>) {
        let before = |hash: u64| Cut::BeforeScore((hash << (2 * (FINEST_STEP - self.step))) as f64);
        (before(self.hash()), before(self.hash() + 1))
    }

    /// The cell so many columns east and rows north, wrapping round.
    pub(super) fn neighbour(self, east: i32, north: i32) -> Self {
        let moved = |index: u32, by: i32| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << self.step),
        };
        Self {
            column: moved(self.column, east),
            row: moved(self.row, north),
            ..self
        }
    }

    pub(super) fn edges(self) -> Edges {
        let (west, east) = LONGITUDES.edges(self.column, self.step);
        let (south, north) = LATITUDES.edges(self.row, self.step);
        Edges {
            west,
            east,
            south,
            north,
        }
    }

    pub(super) fn middle(self) -> Point {
        Point {
            longitude: LONGITUDES.middle(self.column, self.step),
            latitude: LATITUDES.middle(self.row, self.step),
        }
    }
}

/// Mask n has runs of 2^n ones and 2^n zeros by turns.
const MASKS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves bit n to bit 2n.
fn spread(bits: u32) -> u64 {
    (0..5).rev().fold(bits.into(), |bits: u64, level| {
        (bits | bits << (1 << level)) & MASKS[level]
    })
}

/// Moves bit 2n to bit n.
fn gather(bits: u64) -> u32 {
    (0..5).fold(bits & MASKS[0], |bits, level| {
        (bits | bits >> (1 << level)) & MASKS[level + 1]
    }) as u32
}
