//! Finding the places within an area.

use std::cmp::Ordering;

use minium_collections::sorted_set::{Scored, compare};
use minium_collections::{SortedSet, View};
use minium_resp::Argv;

use super::area::Area;
use super::point::Point;
use super::query::{Details, Form, Order, Query};
use super::{reply_with_distance, reply_with_point};
use crate::prelude::*;
use crate::sorted_set::{Destination, read};

/// Returns the places within a circle, a box or a polygon.
#[command(geo, arity = -7, readonly, keys = read(1),
          syntax = "key [FROMMEMBER member|FROMLONLAT longitude latitude] \
                    BYRADIUS radius unit|BYBOX width height unit|BYPOLYGON count longitude latitude ... \
                    [ASC|DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]")]
fn geosearch(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(txn, args, reply, Form::Search)
}

/// Stores the places within a circle, a box or a polygon.
#[command(geo, arity = -8, write, denyoom, keys = [overwrite(1), read(2)],
          syntax = "destination source [FROMMEMBER member|FROMLONLAT longitude latitude] \
                    BYRADIUS radius unit|BYBOX width height unit|BYPOLYGON count longitude latitude ... \
                    [ASC|DESC] [COUNT count [ANY]] [STOREDIST]")]
fn geosearchstore(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(txn, args, reply, Form::SearchStore)
}

/// Returns or stores the places near a point.
#[command(geo, arity = -6, write, denyoom, keys = [read(1), overwrite(6).found_by(destinations::<6>)],
          syntax = "key longitude latitude radius M|KM|FT|MI [WITHCOORD] [WITHDIST] [WITHHASH] \
                    [COUNT count [ANY]] [ASC|DESC] [STORE key|STOREDIST key]")]
fn georadius(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(
        txn,
        args,
        reply,
        Form::Radius {
            by_member: false,
            writes: true,
        },
    )
}

/// Returns the places near a point.
#[command(geo, arity = -6, readonly, keys = read(1),
          syntax = "key longitude latitude radius M|KM|FT|MI [WITHCOORD] [WITHDIST] [WITHHASH] \
                    [COUNT count [ANY]] [ASC|DESC]")]
fn georadius_ro(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(
        txn,
        args,
        reply,
        Form::Radius {
            by_member: false,
            writes: false,
        },
    )
}

/// Returns or stores the places near another.
#[command(geo, arity = -5, write, denyoom, keys = [read(1), overwrite(5).found_by(destinations::<5>)],
          syntax = "key member radius M|KM|FT|MI [WITHCOORD] [WITHDIST] [WITHHASH] \
                    [COUNT count [ANY]] [ASC|DESC] [STORE key|STOREDIST key]")]
fn georadiusbymember(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(
        txn,
        args,
        reply,
        Form::Radius {
            by_member: true,
            writes: true,
        },
    )
}

/// Returns the places near another.
#[command(geo, arity = -5, readonly, keys = read(1),
          syntax = "key member radius M|KM|FT|MI [WITHCOORD] [WITHDIST] [WITHHASH] \
                    [COUNT count [ANY]] [ASC|DESC]")]
fn georadiusbymember_ro(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    search(
        txn,
        args,
        reply,
        Form::Radius {
            by_member: true,
            writes: false,
        },
    )
}

/// Finds the keys after `STORE` and `STOREDIST`, among options that start at `FIRST`.
fn destinations<const FIRST: usize>(argv: Argv, visit: &mut dyn FnMut(usize)) {
    let mut words = argv.iter().enumerate().skip(FIRST);
    while let Some((_, word)) = words.next() {
        if (word.eq_ignore_ascii_case(b"STORE") || word.eq_ignore_ascii_case(b"STOREDIST"))
            && let Some((position, _)) = words.next()
        {
            visit(position);
        }
    }
}

struct Found<'s> {
    member: &'s [u8],
    score: f64,
    /// In the unit of the query.
    distance: f64,
}

fn search(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: Form) -> Result {
    let (destination, event) = match form {
        Form::SearchStore => (Some(args.parse()?), "geosearchstore"),
        _ => (None, "georadiusstore"),
    };
    let set = read(txn, args.parse()?)?;
    let query = Query::parse(args, form, set)?;
    let mut found = find(set, &query);
    rank(&mut found, &query);

    let Some(destination) = destination.or(query.destination) else {
        reply_with_places(reply, &found, query.details);
        return Ok(());
    };
    let stored = |place: &Found| {
        if query.stores_distances {
            place.distance
        } else {
            place.score
        }
    };
    let mut members: Vec<Scored> = found
        .iter()
        .map(|place| (place.member, stored(place)))
        .collect();
    members.sort_by(|&a, &b| compare(a, b));
    Destination::new(destination, members.into_iter()).store(txn, event, reply);
    Ok(())
}

fn find<'s>(set: View<'s, SortedSet>, query: &Query) -> Vec<Found<'s>> {
    let (Some(center), Some((shape, unit))) = (query.center, &query.shape) else {
        return Vec::new();
    };
    let area = Area { center, shape };
    let candidates = area.cells().into_iter().flat_map(|cell| {
        let (from, to) = cell.scores();
        set.range(set.ranks_between(from, to))
    });
    let found = candidates.filter_map(|(member, score)| {
        let distance = area.meters_to(Point::of_score(score))? / unit.meters;
        Some(Found {
            member,
            score,
            distance,
        })
    });
    let enough = query.count.filter(|_| query.takes_any);
    found.take(enough.unwrap_or(usize::MAX)).collect()
}

/// Orders the places and keeps as many as were asked for. A count alone means the nearest.
fn rank(found: &mut Vec<Found>, query: &Query) {
    let implied = (query.count.is_some() && !query.takes_any).then_some(Order::NearestFirst);
    let Some(order) = query.order.or(implied) else {
        return;
    };
    let compare = |a: &Found, b: &Found| -> Ordering {
        let by_distance = match order {
            Order::NearestFirst => a.distance.total_cmp(&b.distance),
            Order::FarthestFirst => b.distance.total_cmp(&a.distance),
        };
        by_distance.then_with(|| compare((a.member, a.score), (b.member, b.score)))
    };
    if let Some(count) = query.count.filter(|&count| count < found.len()) {
        found.select_nth_unstable_by(count, compare);
        found.truncate(count);
    }
    found.sort_unstable_by(compare);
}

fn reply_with_places(reply: &mut Reply, found: &[Found], details: Details) {
    reply.array(found.len());
    for place in found {
        if details.count() > 0 {
            reply.array(1 + details.count());
        }
        reply.bulk(place.member);
        if details.distance {
            reply_with_distance(reply, place.distance);
        }
        if details.hash {
            reply.int(place.score as i64);
        }
        if details.coordinates {
            reply_with_point(reply, Point::of_score(place.score));
        }
    }
}
