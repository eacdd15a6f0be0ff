//! `pairs (1) | (length | field | length | padding length (1) | value | padding)* | end`

use super::{END, Element, Elements};
use crate::error::{Fault, Result};

/// As a length, four more bytes follow. As the number of pairs, there are too many to count.
const LARGE: u8 = 254;

pub(super) fn open(elements: &mut Elements) -> Result<()> {
    let pairs = elements.body.byte()?;
    elements.claimed = (pairs < LARGE).then_some(2 * usize::from(pairs));
    elements.strip_end()
}

pub(super) fn next<'a>(elements: &mut Elements<'a>) -> Result<Element<'a>> {
    let body = &mut elements.body;
    let len = match body.byte()? {
        END => return Err(Fault::Damaged("an early end mark")),
        LARGE => body.unsigned(4)?,
        short => short.into(),
    };
    let is_value = elements.seen % 2 == 1;
    let padding = if is_value { body.unsigned(1)? } else { 0 };
    let element = body.string(len)?;
    body.take(padding)?;
    Ok(element)
}
