//! Members chosen at random.

use fastrand::Rng;
use minium_collections::set::Member;
use minium_collections::{Edit, Set, View};
use minium_resp::Request;
use smallvec::SmallVec;

use super::reply_with_members;
use crate::prelude::*;
use crate::sample::{Population, Sample, distinct};

const SPOP: Event = Event::set("spop");

/// Returns members chosen at random. A negative count allows repeats.
#[command(set, arity = -2, readonly, keys = read(1), syntax = "key [count]")]
fn srandmember(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, sample) = key_and_count::<Sample>(args)?;
    let mut rng = txn.rng();
    let set = txn.read::<Set>(key)?.unwrap_or_default();
    if let Some(sample) = sample {
        let members = sample.draw(set, &mut rng)?;
        reply.array(members.len());
        reply_with_members(reply, members);
    } else {
        reply.bulk_or_null(set.random(&mut rng).map(Member::bytes));
    }
    Ok(())
}

/// Removes and returns members chosen at random.
#[command(set, arity = -2, write, fast, keys = take(1), syntax = "key [count]")]
fn spop(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    match key_and_count(args)? {
        (key, Some(count)) => pop_many(txn, key, count, reply),
        (key, None) => pop_one(txn, key, reply),
    }
}

fn key_and_count<'a, T: crate::FromArgs<'a>>(args: &mut Args<'a>) -> Result<(Key<'a>, Option<T>)> {
    let key = args.parse()?;
    if args.len() > 1 {
        return Err(Error::SYNTAX);
    }
    Ok((key, args.optional()?))
}

fn pop_one(txn: &mut Txn, key: Key, reply: &mut Reply) -> Result {
    let mut rng = txn.rng();
    let popped = txn.update_existing(key, SPOP, |set: &mut Edit<Set>| {
        let member = set
            .view()
            .random(&mut rng)
            .expect("a stored set has members");
        let member = SmallVec::<u8, 64>::from(&*member.bytes());
        set.remove(&member);
        Ok(member)
    })?;
    if let Some(member) = &popped {
        txn.log(&[b"SREM", &key, member]);
    }
    reply.bulk_or_null(popped);
    Ok(())
}

fn pop_many(txn: &mut Txn, key: Key, count: usize, reply: &mut Reply) -> Result {
    let mut rng = txn.rng();
    let mut popped = Request::default();
    let changed = txn.update(key, SPOP, |set: &mut Edit<Set>| {
        let members = distinct(set.view(), count, &mut rng);
        reply.set(members.len());
        reply_with_members(reply, members.iter().copied());
        if members.len() < set.view().len() {
            members
                .iter()
                .for_each(|member| popped.push(&member.bytes()));
            popped
                .argv()
                .iter()
                .for_each(|member| _ = set.remove(member));
        } else if !members.is_empty() {
            set.assign(&[]);
        }
        Ok(set.changed())
    })?;
    if changed {
        let command: &[u8] = if popped.argv().is_empty() {
            b"DEL"
        } else {
            b"SREM"
        };
        txn.log_with(&[command, &key], popped.argv().iter());
    }
    Ok(())
}

impl<'a> Population for View<'a, Set> {
    type Item = Member<'a>;

    fn size(self) -> usize {
        self.len()
    }

    fn items(self) -> impl Iterator<Item = Member<'a>> {
        self.members()
    }

    fn draw(self, rng: &mut Rng) -> Option<Member<'a>> {
        self.random(rng)
    }

    fn draws_by_walking(self) -> bool {
        false
    }

    fn item_bytes(member: Member) -> usize {
        match member {
            Member::Integer(_) => size_of::<i64>(),
            Member::Text(text) => text.len(),
        }
    }
}
