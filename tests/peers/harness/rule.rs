//! How alike the two replies to a command must be.

use std::collections::BTreeSet;

use minium_testkit::{Client, PATIENCE, Value};

use super::{Command, Pair};

type Check = dyn Fn(&mut Pair, &Command);

pub struct Rule {
    pub(super) template: &'static str,
    check: Box<Check>,
}

impl Rule {
    pub(super) fn check(&self, pair: &mut Pair, command: &Command) {
        (self.check)(pair, command);
    }
}

/// A rule whose check sends the command and compares the replies by itself.
pub fn custom(template: &'static str, check: impl Fn(&mut Pair, &Command) + 'static) -> Rule {
    let check = Box::new(check);
    Rule { template, check }
}

/// The same bytes.
pub fn exact(template: &'static str) -> Rule {
    custom(template, |pair, command| drop(pair.same(command)))
}

/// The same elements, in any order.
pub fn unordered(template: &'static str) -> Rule {
    custom(template, |pair, command| {
        drop(pair.same_in_any_order(command, 1))
    })
}

/// The same pairs in any order, be they a map, nested arrays or one flat array.
pub fn pairs(template: &'static str) -> Rule {
    custom(template, |pair, command| {
        drop(pair.same_in_any_order(command, 2))
    })
}

/// The same, but for the time that passed between the two calls. `1` is for replies in seconds,
/// `1000` for milliseconds.
pub fn near(template: &'static str, units_per_second: u64) -> Rule {
    custom(template, move |pair, command| {
        pair.same_time(command, units_per_second)
    })
}

/// A random choice: a reply of the same shape, whose strings are all in the reply to `source`,
/// such as `SMEMBERS` or `ZRANGE {key} 0 -1 WITHSCORES`. There `{key}` is the command's key.
pub fn sample(template: &'static str, source: &'static str) -> Rule {
    custom(template, move |pair, command| {
        let (minium, redis) = pair.both(command);
        pair.assert_same(&shape(&minium), &shape(&redis));
        if !strings(&minium).is_empty() {
            let key = command.get(1).map_or(&b""[..], Vec::as_slice);
            let word = |word: &'static str| {
                if word == "{key}" {
                    key
                } else {
                    word.as_bytes()
                }
            };
            let mut source: Vec<_> = source.split(' ').map(word).collect();
            if source.len() == 1 {
                source.push(key);
            }
            let everything = strings(&pair.redis.call_args(&source));
            let chosen = strings(&minium);
            pair.assert(
                chosen.is_subset(&everything),
                "not a sample",
                &minium,
                &redis,
            );
        }
    })
}

/// A random removal such as `SPOP key [count]`. Redis is asked what it could have removed, with
/// `peek` (`SRANDMEMBER`), and is then made to `remove` (`SREM`) what Minium chose.
pub fn popped(template: &'static str, peek: &'static str, remove: &'static str) -> Rule {
    custom(template, move |pair, command| {
        pair.note(command);
        let minium = pair.minium.call_args(command);
        let chosen = strings(&minium);
        if chosen.is_empty() {
            let redis = pair.redis.call_args(command);
            return pair.assert_same(&minium, &redis);
        }
        let redis = pair
            .redis
            .call_args(&[&[peek.into()], &command[1..]].concat());
        let mut removal = vec![remove.into(), command[1].clone()];
        removal.extend(chosen);
        let removed = pair.redis.call_args(&removal);
        let wanted = redis.as_slice().map_or(1, <[_]>::len);
        let len = minium.as_slice().map_or(1, <[_]>::len);
        let fits = len == wanted && removed == Value::Int(wanted as i64);
        pair.assert(fits, "not a valid removal", &minium, &redis);
    })
}

/// A SCAN of any kind, whose cursor is written `0`. Run to its end, it finds the same things.
pub fn scan(template: &'static str) -> Rule {
    custom(template, |pair, command| {
        pair.note(command);
        let minium = scan_to_end(&mut pair.minium, command.clone());
        let redis = scan_to_end(&mut pair.redis, command.clone());
        pair.assert_same(&minium, &redis);
    })
}

fn scan_to_end(client: &mut Client, mut command: Command) -> Value {
    let is = |name: &str| command[0].eq_ignore_ascii_case(name.as_bytes());
    let cursor_position = if is("SCAN") { 1 } else { 2 };
    let mut found = BTreeSet::new();
    loop {
        let reply = client.call_args(&command);
        let Some([Value::Bulk(cursor), page]) = reply.as_slice() else {
            return reply;
        };
        found.extend(strings(page));
        if cursor == b"0" {
            return Value::Set(found.into_iter().map(Value::Bulk).collect());
        }
        command[cursor_position].clone_from(cursor);
    }
}

/// The reply with its top-level groups of `width` elements sorted.
pub(super) fn sorted(mut reply: Value, width: usize) -> Value {
    match &mut reply {
        Value::Map(pairs) => pairs.sort(),
        Value::Array(all) | Value::Set(all) => {
            let is_nested = matches!(all.first(), Some(Value::Array(_)));
            let mut groups: Vec<_> = all.chunks(if is_nested { 1 } else { width }).collect();
            groups.sort();
            *all = groups.concat();
        }
        _ => {}
    }
    reply
}

/// Whether the replies differ only in positive integers, by no more than a call can take.
pub(super) fn is_near(one: &Value, other: &Value, units_per_second: u64) -> bool {
    match (one, other) {
        (Value::Int(one @ 1..), Value::Int(other @ 1..)) => {
            one.abs_diff(*other) <= PATIENCE.as_secs() * units_per_second
        }
        (Value::Array(one), Value::Array(other)) => {
            let is_near = |(one, other)| is_near(one, other, units_per_second);
            one.len() == other.len() && one.iter().zip(other).all(is_near)
        }
        _ => one == other,
    }
}

/// The reply with all its strings emptied.
fn shape(reply: &Value) -> Value {
    match reply {
        Value::Bulk(_) => Value::Bulk(Vec::new()),
        Value::Double(_) => Value::Double(Vec::new()),
        Value::Array(all) => Value::Array(all.iter().map(shape).collect()),
        Value::Set(all) => Value::Set(all.iter().map(shape).collect()),
        other => other.clone(),
    }
}

/// Every string in a reply, at any depth.
fn strings(reply: &Value) -> BTreeSet<Vec<u8>> {
    match reply {
        Value::Array(all) | Value::Set(all) => all.iter().flat_map(strings).collect(),
        Value::Map(pairs) => pairs
            .iter()
            .flat_map(|(a, b)| [a, b])
            .flat_map(strings)
            .collect(),
        other => other.as_bytes().map(Vec::from).into_iter().collect(),
    }
}
