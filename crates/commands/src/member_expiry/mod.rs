//! Deadlines on the fields of hashes and the members of sets and sorted sets, from one body.

mod hash;
mod members;
mod set;
mod sorted_set;

use minium_collections::{Collection, Edit, Expiring, UnixMillis, View};
use minium_text::NumberText;
use smallvec::SmallVec;

pub(crate) use self::members::Members;
use crate::deadline::{DeadlineCondition, TimeForm, invalid_expire_time};
use crate::prelude::*;

/// The latest deadline that Redis can load, in the year 4199.
const MAX_DEADLINE: UnixMillis = (1 << 46) - 1;

/// The words in which one type's commands differ from another's.
pub(crate) trait Family: Expiring {
    /// What introduces the list of members.
    const KEYWORD: &'static str;
    /// What errors call a member.
    const NOUN: &'static str;
    /// The error for a bad count of members after a deadline.
    const BAD_EXPIRE_COUNT: &'static str;
    /// The command that sets a deadline in Unix milliseconds.
    const EXPIRE_COMMAND: &'static str;
    const PERSIST_COMMAND: &'static str;
    const DEADLINE_SET: Event;
    const DEADLINE_CLEARED: Event;
    const REMOVED: Event;
}

/// What became of one member, numbered as replies have it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Missing = -2,
    NoDeadline = -1,
    Refused = 0,
    Changed = 1,
    Removed = 2,
}

/// Redis reports a wrong type before it reads the rest of these commands.
#[inline]
pub(crate) fn check_type<T: Collection>(txn: &mut Txn, key: Key) -> Result {
    match txn.peek(key) {
        Some(entry) if entry.value_type() != T::TYPE => Err(Error::WRONG_TYPE),
        _ => Ok(()),
    }
}

pub(crate) fn parse_deadline(txn: &Txn, args: &mut Args, form: TimeForm) -> Result<UnixMillis> {
    let amount: i64 = args.parse()?;
    if amount < 0 {
        return Err(Error::Fixed("ERR invalid expire time, must be >= 0"));
    }
    // A Valkey primary has no such limit.
    form.deadline(amount, txn.now())
        .filter(|&deadline| deadline <= MAX_DEADLINE || txn.is_replaying())
        .ok_or_else(|| invalid_expire_time(args))
}

/// Gives members a deadline, or removes them if it has passed, and logs that. `report` sees each
/// member just before its change.
pub(crate) fn set_deadlines<'a, T: Family>(
    txn: &mut Txn,
    key: Key,
    members: impl Iterator<Item = &'a [u8]>,
    deadline: UnixMillis,
    condition: DeadlineCondition,
    mut report: impl FnMut(View<T>, &[u8], Outcome),
) -> Result {
    let (success, event) = if txn.has_passed(deadline) {
        (Outcome::Removed, T::REMOVED)
    } else {
        (Outcome::Changed, T::DEADLINE_SET)
    };
    let mut changed = SmallVec::<_, 8>::new();
    txn.update(key, event, |edit: &mut Edit<T>| {
        for member in members {
            let view = edit.view();
            let current = view.member_deadline(member);
            let outcome = if current.is_none() && !T::has_member(view, member) {
                Outcome::Missing
            } else if condition.allows(current, deadline) {
                success
            } else {
                Outcome::Refused
            };
            report(view, member, outcome);
            match outcome {
                Outcome::Changed => edit.set_member_deadline(member, Some(deadline)),
                Outcome::Removed => _ = T::remove_member(edit, member),
                _ => continue,
            }
            changed.push(member);
        }
        Ok(())
    })?;

    if changed.is_empty() {
        return Ok(());
    }
    if success == Outcome::Removed {
        txn.log_with(&[T::REMOVE_COMMAND.as_bytes(), &key], changed);
    } else {
        let (time, count) = (NumberText::int(deadline), NumberText::int(changed.len()));
        let (command, keyword) = (T::EXPIRE_COMMAND.as_bytes(), T::KEYWORD.as_bytes());
        txn.log_with(&[command, &key, &time, keyword, &count], changed);
    }
    Ok(())
}

/// Removes the deadlines of members, and logs that. `report` sees each just before its change.
pub(crate) fn clear_deadlines<T: Family>(
    txn: &mut Txn,
    key: Key,
    members: Members,
    mut report: impl FnMut(View<T>, &[u8], Outcome),
) -> Result {
    let changed = txn.update(key, T::DEADLINE_CLEARED, |edit: &mut Edit<T>| {
        for member in members.words() {
            let outcome = deadline_of(edit.view(), member)
                .err()
                .unwrap_or(Outcome::Changed);
            report(edit.view(), member, outcome);
            if outcome == Outcome::Changed {
                edit.set_member_deadline(member, None);
            }
        }
        Ok(edit.changed())
    })?;
    if changed {
        let (command, keyword) = (T::PERSIST_COMMAND.as_bytes(), T::KEYWORD.as_bytes());
        txn.log_with(
            &[command, &key, keyword, &NumberText::int(members.len())],
            members.words(),
        );
    }
    Ok(())
}

fn deadline_of<T: Family>(view: View<T>, member: &[u8]) -> Result<UnixMillis, Outcome> {
    view.member_deadline(member).ok_or_else(|| {
        if T::has_member(view, member) {
            Outcome::NoDeadline
        } else {
            Outcome::Missing
        }
    })
}

/// The body of `HEXPIRE` and its kin.
fn expire<T: Family>(txn: &mut Txn, args: &mut Args, reply: &mut Reply, form: TimeForm) -> Result {
    let key = args.parse()?;
    check_type::<T>(txn, key)?;
    let deadline = parse_deadline(txn, args, form)?;
    let mut condition = DeadlineCondition::default();
    let members =
        Members::parse_among_options::<T>(args, 1, parse_expire_count::<T>, |option, _| {
            Ok(condition.add(option))
        })?;
    let DeadlineCondition {
        if_none,
        if_some,
        if_later,
        if_earlier,
    } = condition;
    if (if_none && (if_some || if_later || if_earlier)) || (if_later && if_earlier) {
        return Err(Error::Fixed("ERR Multiple condition flags specified"));
    }

    reply.array(members.len());
    set_deadlines::<T>(
        txn,
        key,
        members.words(),
        deadline,
        condition,
        |_, _, outcome| {
            reply.int(outcome as i64);
        },
    )
}

fn parse_expire_count<T: Family>(args: &mut Args) -> Result<usize> {
    let (keyword, noun) = (T::KEYWORD, T::NOUN);
    if args.len() < 2 {
        return Err(Error::message(format_args!(
            "{keyword} requires at least num{noun}s and one {noun} argument"
        )));
    }
    Members::parse_count(args, T::BAD_EXPIRE_COUNT)
}

/// The body of `HPERSIST` and its kin.
fn persist<T: Family>(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let key = args.parse()?;
    check_type::<T>(txn, key)?;
    let members = Members::parse_rest::<T>(txn, args)?;
    reply.array(members.len());
    clear_deadlines::<T>(txn, key, members, |_, _, outcome| reply.int(outcome as i64))
}

/// The body of `HTTL` and its kin.
fn show_deadlines<T: Family>(
    txn: &mut Txn,
    args: &mut Args,
    reply: &mut Reply,
    form: TimeForm,
) -> Result {
    const UPWARDS: i64 = 999;
    let now = txn.now();
    let key = args.parse()?;
    let members = Members::parse_rest::<T>(txn, args);
    let view = txn.read::<T>(key)?.unwrap_or_default();
    let members = members?;
    reply.array(members.len());
    for member in members.words() {
        reply.int(match deadline_of(view, member) {
            Ok(deadline) => form.express(deadline, now, UPWARDS),
            Err(outcome) => outcome as i64,
        });
    }
    Ok(())
}
