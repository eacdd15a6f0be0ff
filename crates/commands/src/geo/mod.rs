//! Places on the globe, kept in a sorted set whose scores are geohashes.

mod area;
mod cell;
mod point;
mod query;
mod search;

use minium_text::NumberText;

use self::point::Point;
use crate::FromArgs;
use crate::prelude::*;
use crate::sorted_set::{Conditions, add_members, read};

/// Adds places, or moves them.
#[command(geo, arity = -5, write, denyoom, keys = modify(1), member = 4,
          syntax = "key [NX|XX] [CH] longitude latitude member [longitude latitude member ...]")]
fn geoadd(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    let mut conditions = Conditions::default();
    while conditions.parse_one(args) {}
    let contradicts = conditions.only_new && conditions.only_existing;
    if contradicts || args.is_empty() || !args.len().is_multiple_of(3) {
        return Err(Error::SYNTAX);
    }
    let places = args.repeated::<(Point, &[u8])>(args.len() / 3, 3)?;
    let members = places.map(|(point, member)| (member, point.score()));
    add_members(txn, key, conditions, members, reply)
}

/// Returns the longitudes and latitudes of places.
#[command(geo, arity = -2, readonly, keys = read(1), member = 2, syntax = "key [member ...]")]
fn geopos(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let set = read(txn, args.parse()?)?;
    reply.array(args.len());
    for member in args.rest() {
        match set.score(member) {
            Some(score) => reply_with_point(reply, Point::of_score(score)),
            None => reply.null_array(),
        }
    }
    Ok(())
}

/// Returns the standard geohash strings of places.
#[command(geo, arity = -2, readonly, keys = read(1), member = 2, syntax = "key [member ...]")]
fn geohash(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let set = read(txn, args.parse()?)?;
    reply.array(args.len());
    for member in args.rest() {
        reply.bulk_or_null(
            set.score(member)
                .map(|score| Point::of_score(score).geohash()),
        );
    }
    Ok(())
}

/// Returns the distance between two places.
#[command(geo, arity = -4, readonly, keys = read(1), member = 2,
          syntax = "key member1 member2 [M|KM|FT|MI]")]
fn geodist(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, from, to) = args.parse()?;
    if args.len() > 1 {
        return Err(Error::SYNTAX);
    }
    let unit = args.optional()?.unwrap_or(Unit::METER);
    let set = read(txn, key)?;
    let locate = |member| set.score(member).map(Point::of_score);
    match locate(from).zip(locate(to)) {
        Some((from, to)) => reply_with_distance(reply, from.meters_to(to) / unit.meters),
        None => reply.null(),
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Unit {
    meters: f64,
}

impl Unit {
    const METER: Self = Self { meters: 1.0 };
}

impl FromArgs<'_> for Unit {
    fn from_args(args: &mut Args) -> Result<Self> {
        let meters = match args.option().as_deref() {
            Some(b"M") => 1.0,
            Some(b"KM") => 1000.0,
            Some(b"FT") => 0.3048,
            Some(b"MI") => 1609.34,
            _ => {
                return Err(Error::Fixed(
                    "ERR unsupported unit provided. please use M, KM, FT, MI",
                ));
            }
        };
        Ok(Self { meters })
    }
}

fn reply_with_point(reply: &mut Reply, point: Point) {
    reply.array(2);
    reply.double(point.longitude);
    reply.double(point.latitude);
}

/// A distance is a string with four decimals, in both protocols.
fn reply_with_distance(reply: &mut Reply, distance: f64) {
    reply.bulk(&*NumberText::four_decimals(distance));
}
