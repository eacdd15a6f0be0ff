//! Numbers as text.

use std::ops::Deref;

use crate::grisu;

/// Reads an integer in its one canonical spelling: no `+`, no padding, no `-0`.
///
/// Writing the result back gives the same bytes, so a value may be stored as the integer.
#[inline]
pub fn parse_int(text: &[u8]) -> Option<i64> {
    let (negative, digits) = match text {
        [b'0'] => return Some(0),
        [b'1'..=b'9', ..] => (false, text),
        [b'-', b'1'..=b'9', ..] => (true, &text[1..]),
        _ => return None,
    };
    // Nineteen digits always fit a u64.
    if digits.len() > 19 {
        return None;
    }
    let mut magnitude = 0u64;
    for byte in digits {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 {
            return None;
        }
        magnitude = magnitude * 10 + u64::from(digit);
    }
    if negative {
        0i64.checked_sub_unsigned(magnitude)
    } else {
        i64::try_from(magnitude).ok()
    }
}

/// Reads a double. NaN is refused, and so is a number too large or too small to represent.
#[inline]
pub fn parse_float(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_int(text) {
        return Some(integer as f64);
    }
    let (value, in_range) = read_float(text)?;
    in_range.then_some(value)
}

/// Reads one end of a range of scores, for which Redis is more lenient: it skips leading space,
/// stops at a NUL, takes nothing as zero, and rounds what is out of range to zero or infinity.
pub fn parse_float_bound(text: &[u8]) -> Option<f64> {
    if let Some(integer) = parse_int(text) {
        return Some(integer as f64);
    }
    match &text[..memchr::memchr(0, text).unwrap_or(text.len())] {
        [] => Some(0.0),
        text => Some(read_float(text.trim_ascii_start())?.0),
    }
}

/// A decimal or hexadecimal number, and whether a double can represent it.
fn read_float(text: &[u8]) -> Option<(f64, bool)> {
    let text = str::from_utf8(text).ok()?;
    let (value, significand) = match text.parse::<f64>() {
        Ok(value) if value.is_normal() => return Some((value, true)),
        Ok(value) if value.is_nan() => return None,
        Ok(value) => (value, text.split(['e', 'E']).next()?),
        Err(_) => (read_hexadecimal(text)?, text.split(['p', 'P']).next()?),
    };
    let spells_infinity = significand.contains(['n', 'N']);
    let spells_zero = !significand.contains(|digit: char| digit.to_digit(16) > Some(0));
    let in_range = spells_infinity || spells_zero || (value.is_finite() && value != 0.0);
    Some((value, in_range))
}

/// Reads C's notation, such as `-0x1.8p3`.
fn read_hexadecimal(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = unsigned.strip_prefix('0')?.strip_prefix(['x', 'X'])?;
    let (digits, exponent) = number.split_once(['p', 'P']).unwrap_or((number, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }

    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut significand = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if significand >> 60 == 0 {
            significand = significand << 4 | digit;
        } else {
            // Digits beyond a double's precision only break ties.
            significand |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    // Two steps, because a power that brings the number into range may itself be out of range.
    let exponent = exponent.clamp(-2000, 2000) as i32;
    let magnitude =
        significand as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// `value` as an integer, if it is written as one.
#[inline]
pub fn as_whole_number(value: f64) -> Option<i64> {
    let integer = value as i64;
    let is_whole = (integer as f64).to_bits() == value.to_bits();
    (is_whole && integer.unsigned_abs() <= 1 << 62).then_some(integer)
}

/// A number written out, on the stack.
#[derive(Clone, Copy, Debug, Default)]
pub struct NumberText {
    bytes: [u8; 31],
    len: u8,
}

impl NumberText {
    #[inline]
    pub fn int(value: impl itoa::Integer) -> Self {
        Self::default().with(itoa::Buffer::new().format(value).as_bytes())
    }

    /// Text that reads back as `value`, exactly as Redis writes scores.
    #[inline]
    pub fn float(value: f64) -> Self {
        as_whole_number(value).map_or_else(|| Self::fractional(value), Self::int)
    }

    /// A `value` from zero to a trillion, with exactly four decimals.
    pub fn four_decimals(value: f64) -> Self {
        let units = (value * 1e4).round_ties_even() as u64;
        // The added digit pads the fraction with zeros.
        let fraction = Self::int(10_000 + units % 10_000);
        Self::int(units / 10_000).with(b".").with(&fraction[1..])
    }

    /// Seventeen significant digits less any trailing zeros, as C's `%.17g` writes them.
    pub fn long_float(value: f64) -> Self {
        if value.abs() < 1e17 && value.fract() == 0.0 {
            return Self::float(value);
        }
        let scientific = format!("{value:.16e}");
        let Some((significand, exponent)) = scientific.split_once('e') else {
            return Self::float(value);
        };
        let trimmed = |text: &str| {
            let text = text.trim_end_matches('0').trim_end_matches('.');
            Self::default().with(text.as_bytes())
        };
        match exponent.parse::<i32>().expect("a formatted exponent") {
            exponent @ -4..16 => trimmed(&format!("{value:.*}", (16 - exponent) as usize)),
            exponent => trimmed(significand).with(format!("e{exponent:+03}").as_bytes()),
        }
    }

    fn fractional(value: f64) -> Self {
        if value.is_nan() {
            return Self::default().with(b"nan");
        }
        let mut text = Self::default();
        if value.is_sign_negative() {
            text.push(b"-");
        }
        if value.is_infinite() {
            return text.with(b"inf");
        }
        if value == 0.0 {
            return text.with(b"0");
        }

        let (digits, scale) = grisu::decimal(value.abs());
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(digits).as_bytes();
        let count = digits.len() as i32;
        let exponent = scale + count - 1;

        if scale >= 0 && exponent < count + 7 {
            text.push(digits).push_zeros(scale)
        } else if scale < 0 && (scale > -7 || exponent.abs() < 4) {
            if exponent < 0 {
                text.push(b"0.").push_zeros(-exponent - 1).push(digits)
            } else {
                let (whole, fraction) = digits.split_at(exponent as usize + 1);
                text.push(whole).push(b".").push(fraction)
            }
        } else {
            text.push(&digits[..1])
                .push(if count > 1 { b"." } else { b"" })
                .push(&digits[1..])
                .push(if exponent < 0 { b"e-" } else { b"e+" })
                .push(&Self::int(exponent.abs()))
        };
        text
    }

    #[inline]
    fn with(mut self, bytes: &[u8]) -> Self {
        self.push(bytes);
        self
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes[usize::from(self.len)..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len() as u8;
        self
    }

    fn push_zeros(&mut self, count: i32) -> &mut Self {
        (0..count).fold(self, |text, _| text.push(b"0"))
    }
}

impl Deref for NumberText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_canonical_integers_are_integers() {
        for text in ["", "-", "-0", "+1", "01", " 1", "1 ", "9223372036854775808"] {
            assert_eq!(parse_int(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(parse_int(b"-9223372036854775808"), Some(i64::MIN));
    }

    #[test]
    fn floats_out_of_range_are_refused() {
        for text in ["nan", "1e999", "1e-999", " 1", ""] {
            assert_eq!(parse_float(text.as_bytes()), None, "{text:?}");
        }
        assert_eq!(parse_float(b"-inf"), Some(f64::NEG_INFINITY));
        assert_eq!(parse_float(b"0e9"), Some(0.0));
    }

    #[test]
    fn hexadecimal_floats_are_read() {
        for (text, value) in [("0x10", 16.0), ("-0X.8", -0.5), ("0x1p-1074", 5e-324)] {
            assert_eq!(parse_float(text.as_bytes()), Some(value));
        }
        for text in ["0x", "0x1p", "0xg", "0xep1024", "0x1p-1080"] {
            assert_eq!(parse_float(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn bounds_of_ranges_are_read_leniently() {
        for (text, value) in [("", 0.0), (" 1", 1.0), ("1e999", f64::INFINITY)] {
            assert_eq!(parse_float_bound(text.as_bytes()), Some(value));
        }
        for text in ["nan", "1 ", " ", "(1"] {
            assert_eq!(parse_float_bound(text.as_bytes()), None, "{text:?}");
        }
    }

    #[test]
    fn scores_are_laid_out_as_redis_does() {
        for (value, text) in [
            (3.0, "3"),
            (0.1, "0.1"),
            (1e20, "1e+20"),
            (1.5e-7, "1.5e-7"),
            (-0.0, "-0"),
            (5e-324, "5e-324"),
            (1e23, "99999999999999990000000"),
            (116.529401, "116.52940099999999"),
            (12345.6789012, "1.23456789012e+4"),
            (9223372036854775807.0, "9223372036854776000"),
        ] {
            assert_eq!(&*NumberText::float(value), text.as_bytes());
        }
    }

    #[test]
    fn fixed_layouts_are_those_of_c() {
        assert_eq!(&*NumberText::four_decimals(12.003_46), b"12.0035");
        for (value, text) in [
            (100.0, "100"),
            (-0.0, "-0"),
            (0.1, "0.10000000000000001"),
            (1e16, "10000000000000000"),
            (1e30, "1e+30"),
            (-1e-5, "-1.0000000000000001e-05"),
            (f64::INFINITY, "inf"),
        ] {
            assert_eq!(&*NumberText::long_float(value), text.as_bytes());
        }
    }

    proptest! {
        #[test]
        fn numbers_read_back_exactly(integer: i64, float: f64) {
            prop_assert_eq!(parse_int(&NumberText::int(integer)), Some(integer));
            prop_assert_eq!(parse_float(&NumberText::float(float)), Some(float));
        }
    }
}
