//! `SORT`: the elements of a list, a set or a sorted set, ordered by themselves or by other keys.

mod pattern;

use std::cmp::Ordering;
use std::ops::Range;

use minium_collections::list::End;
use minium_collections::{Bytes, Edit, Entry, List, Set, SortedSet, ValueType};
use minium_resp::Argv;
use minium_text::parse_float;

use self::pattern::Pattern;
use crate::prelude::*;

/// Sorts the elements of a list, a set or a sorted set, and returns or stores them.
#[command(generic_uncategorised, arity = -2, write, denyoom, token, acl = [set, sortedset, list, dangerous],
          keys = [read(1), read(2).found_by(patterns), overwrite(2).found_by(destination)],
          syntax = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] \
                    [ASC|DESC] [ALPHA] [STORE destination]")]
fn sort(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    run(txn, Options::parse(txn, args, true)?, reply)
}

/// Sorts the elements of a list, a set or a sorted set, and returns them.
#[command(generic_uncategorised, arity = -2, readonly, token, acl = [set, sortedset, list, dangerous],
          keys = [read(1), read(2).found_by(patterns)],
          syntax = "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] \
                    [ASC|DESC] [ALPHA]")]
fn sort_ro(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    run(txn, Options::parse(txn, args, false)?, reply)
}

/// Finds nothing, as the keys of `BY` and `GET` depend on the data. `COMMAND` tells clients so.
fn patterns(_: Argv, _: &mut dyn FnMut(usize)) {}

/// Finds the key after the last `STORE`.
fn destination(argv: Argv, visit: &mut dyn FnMut(usize)) {
    let (mut words, mut found) = (argv.iter().enumerate().skip(2), None);
    while let Some((_, word)) = words.next() {
        if word.eq_ignore_ascii_case(b"STORE") {
            found = words.next().or(found);
        } else if word.eq_ignore_ascii_case(b"BY") || word.eq_ignore_ascii_case(b"GET") {
            words.next();
        }
    }
    if let Some((position, _)) = found {
        visit(position);
    }
}

struct Options<'a> {
    key: Key<'a>,
    /// `None` leaves the elements unsorted.
    by: Option<Pattern<'a>>,
    get: Vec<Pattern<'a>>,
    offset: usize,
    count: usize,
    descending: bool,
    alphabetic: bool,
    destination: Option<Key<'a>>,
}

impl<'a> Options<'a> {
    fn parse(txn: &Txn, args: &mut Args<'a>, may_store: bool) -> Result<Self> {
        // A pattern could name any key.
        let may_look_up = txn
            .permit
            .as_ref()
            .is_none_or(|permit| permit.may_read_any(args.spec().name));
        let pattern = |option: &str, text| match Pattern::new(text) {
            Pattern::Key { .. } if !may_look_up => Err(Error::message(format_args!(
                "{option} option of SORT denied due to insufficient ACL permissions."
            ))),
            pattern => Ok(pattern),
        };
        let mut options = Self {
            key: args.parse()?,
            by: Some(Pattern::Element),
            get: Vec::new(),
            offset: 0,
            count: usize::MAX,
            descending: false,
            alphabetic: false,
            destination: None,
        };
        while let Some(option) = args.option() {
            match &*option {
                b"ASC" => options.descending = false,
                b"DESC" => options.descending = true,
                b"ALPHA" => options.alphabetic = true,
                b"LIMIT" if args.len() >= 2 => {
                    let (offset, count) = args.parse::<(i64, i64)>()?;
                    options.offset = usize::try_from(offset).unwrap_or(0);
                    options.count = usize::try_from(count).unwrap_or(usize::MAX);
                }
                b"STORE" if may_store => options.destination = Some(args.parse()?),
                b"BY" => match pattern("BY", args.parse()?)? {
                    pattern @ Pattern::Key { .. } => options.by = options.by.and(Some(pattern)),
                    _ => options.by = None,
                },
                b"GET" => options.get.push(pattern("GET", args.parse()?)?),
                _ => return Err(Error::SYNTAX),
            }
        }
        if options.get.is_empty() {
            options.get.push(Pattern::Element);
        }
        Ok(options)
    }

    /// The part of `len` ordered elements that `LIMIT` keeps.
    fn window(&self, len: usize) -> Range<usize> {
        let start = self.offset.min(len);
        start..start + self.count.min(len - start)
    }

    /// Orders `items` as far as needed, and returns those in the window.
    fn select<T>(&self, mut items: Vec<T>, compare: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
        let compare = |a: &T, b: &T| {
            if self.descending {
                compare(b, a)
            } else {
                compare(a, b)
            }
        };
        let window = self.window(items.len());
        if window.end < items.len() {
            items.select_nth_unstable_by(window.end, compare);
            items.truncate(window.end);
        }
        items.sort_unstable_by(compare);
        items.drain(..window.start);
        items
    }
}

fn run(txn: &mut Txn, options: Options, reply: &mut Reply) -> Result {
    // The copy shares its pages, and leaves the transaction free to look up other keys.
    let source = txn.get(options.key).cloned();
    let elements = match &source {
        Some(source) => arrange(txn, source, &options)?,
        None => Vec::new(),
    };
    let len = elements.len() * options.get.len();
    let mut name = Vec::new();
    let mut for_each_value = |txn: &mut Txn, visit: &mut dyn FnMut(Option<Bytes>)| {
        for element in &elements {
            for pattern in &options.get {
                visit(pattern.look_up(txn, element, &mut name));
            }
        }
    };

    let Some(key) = options.destination else {
        reply.array(len);
        for_each_value(txn, &mut |value| reply.bulk_or_null(value));
        return Ok(());
    };
    let mut entry = Entry::new(key.tag(), &key, ValueType::List);
    let mut list = Edit::<List>::of_new(&mut entry);
    for_each_value(txn, &mut |value| {
        list.push(End::Right, value.as_deref().unwrap_or_default());
    });
    if len == 0 {
        txn.delete(key);
    } else {
        txn.put(key, entry, Event::list("sortstore"));
    }
    reply.count(len);
    Ok(())
}

/// The elements that the options choose, in their final order.
fn arrange<'s>(txn: &mut Txn, source: &'s Entry, options: &Options) -> Result<Vec<Bytes<'s>>> {
    let len = source.member_count();
    // Without sorting, only the window of an ordered source is read.
    let positions = match (options.by, options.window(len)) {
        (Some(_), _) => 0..len,
        (None, window) if options.descending => len - window.end..len - window.start,
        (None, window) => window,
    };
    let mut elements: Vec<Bytes> = if let Some(list) = source.view::<List>() {
        list.range(positions).map(Bytes::Stored).collect()
    } else if let Some(set) = source.view::<SortedSet>() {
        set.range(positions)
            .map(|(member, _)| Bytes::Stored(member))
            .collect()
    } else {
        let members = source
            .view::<Set>()
            .ok_or(Error::WRONG_TYPE)?
            .iter()
            .collect();
        if options.by.is_none() {
            // A set's own order would differ after a restart, and from one replica to the next.
            return Ok(options.select(members, |a: &Bytes, b| a[..].cmp(b)));
        }
        members
    };

    let Some(by) = options.by else {
        if options.descending {
            elements.reverse();
        }
        return Ok(elements);
    };
    let mut name = Vec::new();
    match by {
        Pattern::Element if options.alphabetic => Ok(options.select(elements, |a, b| a[..].cmp(b))),
        _ if options.alphabetic => sort_by_weight(elements, options, Ord::cmp, |element| {
            Ok(by
                .look_up(txn, element, &mut name)
                .map(|weight| weight.to_vec()))
        }),
        _ => sort_by_weight(elements, options, f64::total_cmp, |element| {
            by.look_up(txn, element, &mut name)
                .map_or(Ok(0.0), |weight| number(&weight))
        }),
    }
}

/// Elements of equal weight are ordered by their bytes.
fn sort_by_weight<'s, W>(
    elements: Vec<Bytes<'s>>,
    options: &Options,
    compare: impl Fn(&W, &W) -> Ordering,
    mut weigh: impl FnMut(&[u8]) -> Result<W>,
) -> Result<Vec<Bytes<'s>>> {
    let weighed = elements
        .iter()
        .map(|element| Ok((weigh(element)?, element)));
    let chosen = options.select(weighed.collect::<Result<_>>()?, |a, b| {
        compare(&a.0, &b.0).then_with(|| a.1[..].cmp(b.1))
    });
    Ok(chosen.into_iter().map(|(_, element)| *element).collect())
}

fn number(text: &[u8]) -> Result<f64> {
    let error = Error::Fixed("ERR One or more scores can't be converted into double");
    // Adding zero makes the two zeros one.
    Ok(parse_float(text).ok_or(error)? + 0.0)
}
