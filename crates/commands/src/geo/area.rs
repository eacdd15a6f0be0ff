//! The areas that can be searched, and the cells that cover them.

use smallvec::SmallVec;

use super::cell::{Cell, Edges, FINEST_STEP, LATITUDES, LONGITUDES};
use super::point::{EARTH_RADIUS_METERS, Point, RADIANS_PER_DEGREE};

const HALF_EQUATOR_METERS: f64 = 20_037_726.37;
/// Beyond each of these latitudes cells are so narrow that the next coarser step is needed.
const NARROWING_LATITUDES: [f64; 2] = [66.0, 80.0];
/// Steps east and north. Unsorted results come in this order, as in Redis.
const NEIGHBOURHOOD: [(i32, i32); 9] = [
    (0, 0),
    (0, 1),
    (0, -1),
    (1, 0),
    (-1, 0),
    (1, 1),
    (-1, 1),
    (1, -1),
    (-1, -1),
];

/// Lengths are in meters.
pub(super) enum Shape {
    Circle {
        radius: f64,
    },
    Box {
        half_width: f64,
        half_height: f64,
    },
    /// Its sides are straight on a flat map of longitudes and latitudes.
    Polygon(Vec<Point>),
}

pub(super) struct Area<'a> {
    pub(super) center: Point,
    pub(super) shape: &'a Shape,
}

impl Area<'_> {
    /// The distance from the center to `point`, if that lies within the area.
    #[inline]
    pub(super) fn meters_to(&self, point: Point) -> Option<f64> {
        let center = self.center;
        let is_within = match *self.shape {
            Shape::Circle { radius } => {
                // The cheap test rules out many places; the margin is for rounding.
                let may_be_near = center.meters_to_latitude_of(point) <= radius + 1.0;
                let meters = may_be_near.then(|| center.meters_to(point))?;
                return (meters <= radius).then_some(meters);
            }
            Shape::Box {
                half_width,
                half_height,
            } => {
                let abreast = Point {
                    longitude: center.longitude,
                    ..point
                };
                point.meters_to_latitude_of(center) <= half_height
                    && point.meters_to(abreast) <= half_width
            }
            Shape::Polygon(ref vertices) => encloses(vertices, point),
        };
        is_within.then(|| center.meters_to(point))
    }

    /// Up to nine distinct cells that cover the area.
    pub(super) fn cells(&self) -> SmallVec<Cell, 9> {
        let (middle, bounds) = match *self.shape {
            Shape::Circle { radius } => self.frame(radius, radius, radius),
            Shape::Box {
                half_width,
                half_height,
            } => self.frame(half_width, half_height, half_width.hypot(half_height)),
            Shape::Polygon(ref vertices) => frame_polygon(vertices),
        };
        let edges = middle.edges();
        let is_needed = |&(east, north): &(i32, i32)| {
            let is_beyond = (east < 0 && edges.west < bounds.west)
                || (east > 0 && edges.east > bounds.east)
                || (north < 0 && edges.south < bounds.south)
                || (north > 0 && edges.north > bounds.north);
            middle.step == 1 || !is_beyond
        };

        let mut cells = SmallVec::new();
        for (east, north) in NEIGHBOURHOOD.into_iter().filter(is_needed) {
            let cell = middle.neighbour(east, north);
            if !cells.contains(&cell) {
                cells.push(cell);
            }
        }
        cells
    }

    /// A cell that with its neighbours covers the area, and the area's bounds.
    fn frame(&self, half_width: f64, half_height: f64, radius: f64) -> (Cell, Edges) {
        let Point {
            longitude,
            latitude,
        } = self.center;
        let rise = half_height / EARTH_RADIUS_METERS / RADIANS_PER_DEGREE;
        let narrowest = ((latitude.abs() + rise) * RADIANS_PER_DEGREE).cos();
        let run = half_width / EARTH_RADIUS_METERS / narrowest / RADIANS_PER_DEGREE;
        let bounds = Edges {
            west: longitude - run,
            east: longitude + run,
            south: latitude - rise,
            north: latitude + rise,
        };

        let doublings = (0..=FINEST_STEP + 3)
            .take_while(|&count| radius * f64::from(1 << count) < HALF_EQUATOR_METERS);
        let narrowings = NARROWING_LATITUDES
            .iter()
            .filter(|&&limit| latitude.abs() > limit);
        let step = doublings.count().saturating_sub(1 + narrowings.count()) as u32;
        let cell = Cell::around(self.center, step.clamp(1, FINEST_STEP));

        let (high, low) = (cell.neighbour(1, 1).edges(), cell.neighbour(-1, -1).edges());
        let falls_short = high.north < bounds.north
            || high.east < bounds.east
            || low.south > bounds.south
            || low.west > bounds.west;
        if falls_short && cell.step > 1 {
            return (Cell::around(self.center, cell.step - 1), bounds);
        }
        (cell, bounds)
    }
}

/// A cell that with its neighbours covers a polygon, and the polygon's bounds.
fn frame_polygon(vertices: &[Point]) -> (Cell, Edges) {
    let span = |of: fn(&Point) -> f64| {
        let all = vertices.iter().map(of);
        all.fold((f64::MAX, f64::MIN), |(low, high), degrees| {
            (low.min(degrees), high.max(degrees))
        })
    };
    let ((west, east), (south, north)) =
        (span(|point| point.longitude), span(|point| point.latitude));
    // Cells at least half as large as the bounds reach them from the middle.
    let share = f64::max(
        (east - west) / LONGITUDES.limit,
        (north - south) / LATITUDES.limit,
    ) / 4.0;
    let step = (-share.log2() as u32).clamp(1, FINEST_STEP);
    let middle = Point {
        longitude: west.midpoint(east),
        latitude: south.midpoint(north),
    };
    (
        Cell::around(middle, step),
        Edges {
            west,
            east,
            south,
            north,
        },
    )
}

/// Whether a ray from `point` towards the east crosses an odd number of sides.
fn encloses(vertices: &[Point], point: Point) -> bool {
    let sides = vertices.iter().zip(vertices.iter().cycle().skip(1));
    let crossings = sides.filter(|(from, to)| {
        let share = (point.latitude - from.latitude) / (to.latitude - from.latitude);
        (from.latitude > point.latitude) != (to.latitude > point.latitude)
            && point.longitude < from.longitude + share * (to.longitude - from.longitude)
    });
    crossings.count() % 2 == 1
}
