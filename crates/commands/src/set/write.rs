//! Adding, removing and moving members.

use minium_collections::{Edit, Set};

use super::SADD;
use crate::member_expiry::{Family, check_type};
use crate::prelude::*;

/// Adds members, and counts those that are new.
#[command(set, arity = -3, write, denyoom, fast, keys = insert(1), member = 2,
    syntax = "key member [member ...]")]
fn sadd(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(txn.update(args.parse()?, SADD, |set: &mut Edit<Set>| {
        let members = args.rest();
        set.view().prefetch_members(members.clone());
        Ok(members.filter(|member| set.insert(member)).count())
    })?);
    Ok(())
}

/// Removes members, and counts those that existed.
#[command(set, arity = -3, write, fast, keys = delete(1), member = 2, syntax = "key member [member ...]")]
fn srem(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let removed = txn.update_existing(args.parse()?, Set::REMOVED, |set: &mut Edit<Set>| {
        let members = args.rest();
        set.view().prefetch_members(members.clone());
        Ok(members.filter(|member| set.remove(member)).count())
    })?;
    reply.count(removed.unwrap_or(0));
    Ok(())
}

/// Moves a member to another set. If it is new there, it takes its deadline along.
#[command(set, arity = 4, write, fast, keys = [take(1), insert(2)], member = 3,
    syntax = "source destination member")]
fn smove(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (source, destination, member) = args.parse::<(Key, Key, &[u8])>()?;
    let Some(entry) = txn.peek(source) else {
        reply.flag(false);
        return Ok(());
    };
    let set = entry.view::<Set>().ok_or(Error::WRONG_TYPE)?;
    let (found, deadline) = (set.contains(member), set.member_deadline(member));
    check_type::<Set>(txn, destination)?;

    if found && source != destination {
        txn.update(source, Set::REMOVED, |set: &mut Edit<Set>| {
            Ok(set.remove(member))
        })?;
        txn.update(destination, SADD, |set: &mut Edit<Set>| {
            if set.insert(member) {
                set.set_member_deadline(member, deadline);
            }
            Ok(())
        })?;
    }
    reply.flag(found);
    Ok(())
}
