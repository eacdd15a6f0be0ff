//! `size (4) | count (2) | (form | data | size of form and data)* | end`

use super::{Cursor, END, Element, Elements};
use crate::error::{Fault, Result, ensure};

const HEADER_BYTES: usize = 6;
const STRING_6_BITS: u8 = 0x80;
const INTEGER_13_BITS: u8 = 0xC0;
const STRING_12_BITS: u8 = 0xE0;
const STRING_32_BITS: u8 = 0xF0;
/// The first of the forms that are followed by an integer of each of [`INTEGER_WIDTHS`].
const WIDE_INTEGER: u8 = 0xF1;
const INTEGER_WIDTHS: [usize; 4] = [2, 3, 4, 8];

pub(super) fn open(elements: &mut Elements) -> Result<()> {
    elements.check_size()?;
    elements.read_count()?;
    elements.strip_end()
}

#[inline(always)]
pub(super) fn next<'a>(elements: &mut Elements<'a>) -> Result<Element<'a>> {
    let body = &mut elements.body;
    let before = body.0.len();
    let element = match body.byte()? {
        form @ ..STRING_6_BITS => Element::Integer(form.into()),
        form @ STRING_6_BITS..INTEGER_13_BITS => body.string((form - STRING_6_BITS).into())?,
        form @ INTEGER_13_BITS..STRING_12_BITS => {
            let bits = i16::from_be_bytes([form, body.byte()?]);
            Element::Integer((bits << 3 >> 3).into())
        }
        form @ STRING_12_BITS..STRING_32_BITS => {
            let len = u16::from_be_bytes([form - STRING_12_BITS, body.byte()?]);
            body.string(len.into())?
        }
        STRING_32_BITS => {
            let len = body.unsigned(4)?;
            body.string(len)?
        }
        form => match INTEGER_WIDTHS.get(usize::from(form - WIDE_INTEGER)) {
            Some(&width) => body.integer(width)?,
            None => return Err(Fault::Damaged("an unknown form of element")),
        },
    };

    let size = before - body.0.len();
    match body.0 {
        [stated, rest @ ..] if usize::from(*stated) == size && size < 128 => body.0 = rest,
        _ => skip_long_trailer(body, size)?,
    }
    Ok(element)
}

#[cold]
fn skip_long_trailer(body: &mut Cursor, size: usize) -> Result<()> {
    // Older releases spend one more group, a zero, on a size whose bits are all set.
    if body.0.first() == Some(&0) && (size + 1).is_power_of_two() {
        body.take(1)?;
    }
    let trailer = body.take(trailer_len(size))?.iter();
    let stated = trailer.fold(0, |high, &low| high << 7 | usize::from(low & 0x7F));
    ensure(stated == size, "a wrong size of element")
}

/// How many groups of seven bits state an element's size.
#[inline]
fn trailer_len(size: usize) -> usize {
    size.ilog2() as usize / 7 + 1
}

/// Makes a listpack.
pub(crate) struct Builder {
    bytes: Vec<u8>,
    count: usize,
}

impl Builder {
    pub fn new() -> Self {
        Self {
            bytes: vec![0; HEADER_BYTES],
            count: 0,
        }
    }

    pub fn integer(&mut self, integer: i64) {
        match integer {
            0..=127 => self.push(&[integer as u8], &[]),
            -4096..=4095 => {
                let high = (integer >> 8) as u8 & 0x1F;
                self.push(&[INTEGER_13_BITS | high, integer as u8], &[]);
            }
            _ => {
                let fits = |width: usize| matches!(integer >> (8 * width - 1), 0 | -1);
                let mut forms = (WIDE_INTEGER..).zip(INTEGER_WIDTHS);
                let (form, width) = forms.find(|&(_, width)| fits(width)).expect("64 bits fit");
                self.push(&[form], &integer.to_le_bytes()[..width]);
            }
        }
    }

    pub fn string(&mut self, string: &[u8]) {
        let [first, second, third, fourth] = (string.len() as u32).to_le_bytes();
        match string.len() {
            ..64 => self.push(&[STRING_6_BITS | first], string),
            64..4096 => self.push(&[STRING_12_BITS | second, first], string),
            _ => self.push(&[STRING_32_BITS, first, second, third, fourth], string),
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.push(END);
        let size = self.bytes.len() as u32;
        let count = u16::try_from(self.count).unwrap_or(u16::MAX);
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&count.to_le_bytes());
        self.bytes
    }

    #[inline(always)]
    fn push(&mut self, form: &[u8], data: &[u8]) {
        self.bytes.extend_from_slice(form);
        self.bytes.extend_from_slice(data);
        self.count += 1;

        // Read backwards, a set high bit says that another group follows.
        let size = form.len() + data.len();
        let top = trailer_len(size) - 1;
        self.bytes.push((size >> (7 * top)) as u8);
        for group in (0..top).rev() {
            self.bytes.push((size >> (7 * group)) as u8 | 0x80);
        }
    }
}
