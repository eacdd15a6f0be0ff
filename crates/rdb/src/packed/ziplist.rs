//! `size (4) | last element's offset (4) | count (2) | (previous size | form | data)* | end`

use super::{END, Element, Elements};
use crate::error::{Fault, Result, ensure};

/// The size of the previous element follows in four bytes.
const LARGE: u8 = 254;

pub(super) fn open(elements: &mut Elements) -> Result<()> {
    elements.check_size()?;
    elements.body.take(4)?;
    elements.read_count()?;
    elements.strip_end()
}

pub(super) fn next<'a>(elements: &mut Elements<'a>) -> Result<Element<'a>> {
    let body = &mut elements.body;
    let before = body.0.len();
    let previous_bytes = match body.byte()? {
        END => return Err(Fault::Damaged("an early end mark")),
        LARGE => body.unsigned(4)?,
        short => short.into(),
    };
    ensure(
        previous_bytes == elements.previous_bytes,
        "a wrong size of element",
    )?;

    let element = match body.byte()? {
        form @ 0x00..=0x3F => body.string(form.into())?,
        form @ 0x40..=0x7F => {
            let len = u16::from_be_bytes([form & 0x3F, body.byte()?]);
            body.string(len.into())?
        }
        0x80 => {
            let len = (body.unsigned(4)? as u32).swap_bytes();
            body.string(len as usize)?
        }
        0xC0 => body.integer(2)?,
        0xD0 => body.integer(4)?,
        0xE0 => body.integer(8)?,
        0xF0 => body.integer(3)?,
        form @ 0xF1..=0xFD => Element::Integer((form - 0xF1).into()),
        0xFE => body.integer(1)?,
        _ => return Err(Fault::Damaged("an unknown form of element")),
    };
    elements.previous_bytes = before - body.0.len();
    Ok(element)
}
