//! The arguments of `GEOSEARCH` and of the older `GEORADIUS` commands.

use minium_collections::{SortedSet, View};
use minium_resp::Argv;
use minium_text::parse_float;

use super::Unit;
use super::area::Shape;
use super::point::Point;
use crate::prelude::*;

/// Which command's syntax applies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// The center and radius come first. `STORE key` is allowed if the command `writes`.
    Radius {
        by_member: bool,
        writes: bool,
    },
    Search,
    SearchStore,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    NearestFirst,
    FarthestFirst,
}

/// What is returned with each member.
#[derive(Clone, Copy, Default)]
pub(super) struct Details {
    pub(super) distance: bool,
    pub(super) hash: bool,
    pub(super) coordinates: bool,
}

impl Details {
    pub(super) fn count(self) -> usize {
        usize::from(self.distance) + usize::from(self.hash) + usize::from(self.coordinates)
    }
}

#[derive(Default)]
pub(super) struct Query<'a> {
    /// Missing only if the set is empty.
    pub(super) center: Option<Point>,
    /// Missing only if the set is empty.
    pub(super) shape: Option<(Shape, Unit)>,
    pub(super) order: Option<Order>,
    pub(super) count: Option<usize>,
    /// Whether the search may end at the first `count` places that it finds.
    pub(super) takes_any: bool,
    pub(super) details: Details,
    pub(super) destination: Option<Key<'a>>,
    pub(super) stores_distances: bool,
}

/// The option that gave the center.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Member,
    Coordinates,
    Polygon,
}

impl<'a> Query<'a> {
    /// Reads all that follows the key of `set`.
    pub(super) fn parse(args: &mut Args<'a>, form: Form, set: View<SortedSet>) -> Result<Self> {
        let mut query = Self::default();
        if let Form::Radius { by_member, .. } = form {
            query.center = if by_member {
                locate(args, set)?
            } else {
                Some(args.parse()?)
            };
            if query.center.is_some() {
                query.shape = Some(circle(args)?);
            } else {
                args.parse::<(&[u8], &[u8])>()?;
            }
        }

        let may_store = matches!(form, Form::Radius { writes: true, .. });
        let mut origin = None;
        while let Some(option) = args.option() {
            match &*option {
                b"WITHDIST" => query.details.distance = true,
                b"WITHHASH" => query.details.hash = true,
                b"WITHCOORD" => query.details.coordinates = true,
                b"ANY" => query.takes_any = true,
                b"ASC" => query.order = Some(Order::NearestFirst),
                b"DESC" => query.order = Some(Order::FarthestFirst),
                b"COUNT" => match args.parse::<i64>()? {
                    count @ 1.. => query.count = Some(count as usize),
                    _ => return Err(Error::Fixed("ERR COUNT must be > 0")),
                },
                b"STORE" | b"STOREDIST" if may_store => {
                    query.destination = Some(args.parse()?);
                    query.stores_distances = &*option == b"STOREDIST";
                }
                _ if matches!(form, Form::Radius { .. }) => return Err(Error::SYNTAX),
                b"STOREDIST" if form == Form::SearchStore => query.stores_distances = true,
                option => query.parse_area(option, args, set, &mut origin)?,
            }
        }
        query.check(form, origin, args.argv())?;
        Ok(query)
    }

    /// Reads a center or a shape. One that is given again must be of the same kind.
    fn parse_area(
        &mut self,
        option: &[u8],
        args: &mut Args,
        set: View<SortedSet>,
        origin: &mut Option<Origin>,
    ) -> Result {
        let shape = self.shape.as_ref().map(|(shape, _)| shape);
        match (option, *origin, shape) {
            (b"FROMMEMBER", None | Some(Origin::Member), _) => {
                (self.center, *origin) = (locate(args, set)?, Some(Origin::Member));
            }
            (b"FROMLONLAT", None | Some(Origin::Coordinates), _) if args.len() >= 2 => {
                (self.center, *origin) = (Some(args.parse()?), Some(Origin::Coordinates));
            }
            (b"BYRADIUS", _, None | Some(Shape::Circle { .. })) if args.len() >= 2 => {
                self.shape = Some(circle(args)?);
            }
            (b"BYBOX", _, None | Some(Shape::Box { .. })) if args.len() >= 3 => {
                self.shape = Some(rectangle(args)?);
            }
            (b"BYPOLYGON", None, None) => {
                let vertices = polygon(args)?;
                (self.center, *origin) = (Some(Point::centroid(&vertices)), Some(Origin::Polygon));
                self.shape = Some((Shape::Polygon(vertices), Unit::METER));
            }
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    }

    fn check(&self, form: Form, origin: Option<Origin>, argv: Argv) -> Result {
        const NO_DETAILS: &str = "is not compatible with WITHDIST, WITHHASH and WITHCOORD options";
        if self.details.count() > 0 && form == Form::SearchStore {
            return Err(Error::message(format_args!("GEOSEARCHSTORE {NO_DETAILS}")));
        }
        if self.details.count() > 0 && self.destination.is_some() {
            return Err(Error::message(format_args!(
                "STORE option in GEORADIUS {NO_DETAILS}"
            )));
        }

        let missing = |options: &[u8]| {
            let command = argv.get(0).unwrap_or_default();
            Err(Error::concat(&[
                b"ERR exactly one of ",
                options,
                b" can be specified for ",
                command,
            ]))
        };
        match form {
            Form::Radius { .. } => {}
            _ if origin.is_none() => return missing(b"FROMMEMBER or FROMLONLAT"),
            _ if self.shape.is_none() => return missing(b"BYRADIUS and BYBOX"),
            _ => {}
        }
        if self.takes_any && self.count.is_none() {
            return Err(Error::Fixed("ERR the ANY argument requires COUNT argument"));
        }
        Ok(())
    }
}

/// Reads a member and finds its place. In an empty set there is none, and that is no error.
fn locate(args: &mut Args, set: View<SortedSet>) -> Result<Option<Point>> {
    match set.score(args.parse()?) {
        None if !set.is_empty() => Err(Error::Fixed("ERR could not decode requested zset member")),
        score => Ok(score.map(Point::of_score)),
    }
}

fn length(args: &mut Args, error: &'static str) -> Result<f64> {
    parse_float(args.parse()?).ok_or(Error::Fixed(error))
}

fn circle(args: &mut Args) -> Result<(Shape, Unit)> {
    let radius = length(args, "ERR need numeric radius")?;
    if radius < 0.0 {
        return Err(Error::Fixed("ERR radius cannot be negative"));
    }
    let unit: Unit = args.parse()?;
    Ok((
        Shape::Circle {
            radius: radius * unit.meters,
        },
        unit,
    ))
}

fn rectangle(args: &mut Args) -> Result<(Shape, Unit)> {
    let width = length(args, "ERR need numeric width")?;
    let height = length(args, "ERR need numeric height")?;
    if width < 0.0 || height < 0.0 {
        return Err(Error::Fixed("ERR height or width cannot be negative"));
    }
    let unit: Unit = args.parse()?;
    let (half_width, half_height) = (width * unit.meters / 2.0, height * unit.meters / 2.0);
    Ok((
        Shape::Box {
            half_width,
            half_height,
        },
        unit,
    ))
}

fn polygon(args: &mut Args) -> Result<Vec<Point>> {
    let count = args.int_in(0..=i64::MAX, Error::Fixed("ERR invalid number of vertices"))? as usize;
    if count < 3 || count > args.len() / 2 {
        return Err(Error::Fixed(
            "ERR GEOSEARCH BYPOLYGON must have at least 3 vertices",
        ));
    }
    (0..count).map(|_| args.parse()).collect()
}
