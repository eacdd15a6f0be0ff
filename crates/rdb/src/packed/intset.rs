//! `width (4) | count (4) | integers of that width`

use super::{Element, Elements};
use crate::error::{Result, ensure};

pub(super) fn open(elements: &mut Elements) -> Result<()> {
    let width = elements.body.unsigned(4)?;
    elements.previous_bytes = width;
    elements.claimed = Some(elements.body.unsigned(4)?);
    ensure(matches!(width, 2 | 4 | 8), "an unknown width of integer")
}

#[inline]
pub(super) fn next<'a>(elements: &mut Elements<'a>) -> Result<Element<'a>> {
    elements.body.integer(elements.previous_bytes)
}
