//! Points on a sphere. The arithmetic rounds as Redis's does, so distances agree to the last bit.

use std::f64::consts::PI;

use super::cell::{Axis, Cell, FINEST_STEP, LATITUDES, LONGITUDES};
use crate::FromArgs;
use crate::prelude::*;

pub(super) const EARTH_RADIUS_METERS: f64 = 6_372_797.560_856;
pub(super) const RADIANS_PER_DEGREE: f64 = PI / 180.0;

/// In degrees.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) longitude: f64,
    pub(super) latitude: f64,
}

impl FromArgs<'_> for Point {
    fn from_args(args: &mut Args) -> Result<Self> {
        let (longitude, latitude) = args.parse::<(f64, f64)>()?;
        if longitude.abs() > LONGITUDES.limit || latitude.abs() > LATITUDES.limit {
            return Err(Error::message(format_args!(
                "invalid longitude,latitude pair {longitude:.6},{latitude:.6}"
            )));
        }
        Ok(Self {
            longitude,
            latitude,
        })
    }
}

impl Point {
    /// The middle of the cell that a score names.
    pub(super) fn of_score(score: f64) -> Self {
        Cell::of_hash(score as u64).middle()
    }

    pub(super) fn score(self) -> f64 {
        Cell::around(self, FINEST_STEP).hash() as f64
    }

    /// Unlike a score, the standard geohash reaches the poles. There are bits for ten characters.
    pub(super) fn geohash(self) -> [u8; 11] {
        const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let cell = Cell {
            row: Axis { limit: 90.0 }.index(self.latitude, FINEST_STEP),
            ..Cell::around(self, FINEST_STEP)
        };
        let mut text = [ALPHABET[0]; 11];
        for (letter, count) in text.iter_mut().zip(1..=10) {
            *letter = ALPHABET[(cell.hash() >> (2 * FINEST_STEP - 5 * count)) as usize % 32];
        }
        text
    }

    /// The great-circle distance, by the haversine formula.
    pub(super) fn meters_to(self, other: Self) -> f64 {
        let ((x1, y1), (x2, y2)) = (self.radians(), other.radians());
        let across = ((x2 - x1) / 2.0).sin();
        if across == 0.0 {
            return self.meters_to_latitude_of(other);
        }
        let along = ((y2 - y1) / 2.0).sin();
        let haversine = along * along + y1.cos() * y2.cos() * across * across;
        2.0 * EARTH_RADIUS_METERS * haversine.sqrt().min(1.0).asin()
    }

    pub(super) fn meters_to_latitude_of(self, other: Self) -> f64 {
        EARTH_RADIUS_METERS * (other.radians().1 - self.radians().1).abs()
    }

    /// The point on the surface above the centre of mass of `points`.
    pub(super) fn centroid(points: &[Self]) -> Self {
        let (mut x, mut y, mut z) = (0.0, 0.0, 0.0);
        for (longitude, latitude) in points.iter().map(|point| point.radians()) {
            x += latitude.cos() * longitude.cos();
            y += latitude.cos() * longitude.sin();
            z += latitude.sin();
        }
        Self {
            longitude: f64::atan2(y, x) / RADIANS_PER_DEGREE,
            latitude: f64::atan2(z, x.hypot(y)) / RADIANS_PER_DEGREE,
        }
    }

    fn radians(self) -> (f64, f64) {
        (
            self.longitude * RADIANS_PER_DEGREE,
            self.latitude * RADIANS_PER_DEGREE,
        )
    }
}
