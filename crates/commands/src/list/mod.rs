//! Lists.

mod edit;
mod pop;
mod push;
mod queue;
mod read;
mod transfer;

use minium_collections::list::{End, MAX_LEN};
use minium_collections::{Edit, List};

use crate::FromArgs;
use crate::prelude::*;

impl FromArgs<'_> for End {
    fn from_args(args: &mut Args) -> Result<Self> {
        if args.keyword("LEFT") {
            Ok(Self::Left)
        } else if args.keyword("RIGHT") {
            Ok(Self::Right)
        } else {
            Err(Error::SYNTAX)
        }
    }
}

/// Reads a number whose sign names the end to start from, and returns the end and the magnitude.
fn parse_directed(args: &mut Args) -> Result<(End, usize)> {
    match args.parse()? {
        i64::MIN => Err(Error::Fixed(
            "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807",
        )),
        number @ ..0 => Ok((End::Right, -number as usize)),
        number => Ok((End::Left, number as usize)),
    }
}

/// Reads the index of an element. A negative one counts from the right.
fn parse_index(args: &mut Args, len: usize) -> Result<Option<usize>> {
    let index = match args.parse::<i64>()? {
        negative @ ..0 => len.checked_add_signed(negative as isize),
        index => Some(index as usize),
    };
    Ok(index.filter(|&index| index < len))
}

#[inline]
fn check_room(list: &Edit<List>, added: usize) -> Result {
    if list.view().len() + list.view().held_count() + added > MAX_LEN {
        return Err(Error::Fixed(
            "ERR the list would exceed 4294967295 elements",
        ));
    }
    Ok(())
}

#[inline]
fn push_event(end: End) -> Event {
    Event::list(end.push_command())
}

#[inline]
fn pop_event(end: End) -> Event {
    Event::list(if end == End::Left { "lpop" } else { "rpop" })
}
