//! Numbers as text.

use std::ops::Deref;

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
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    let mut significand = text.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
    let out_of_range = (value.is_infinite() || value == 0.0)
        && significand.any(|byte| matches!(byte, b'1'..=b'9'));
    (!value.is_nan() && !out_of_range).then_some(value)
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

    /// The shortest text that reads back as `value`, laid out as Redis lays out scores.
    #[inline]
    pub fn float(value: f64) -> Self {
        let integer = value as i64;
        let whole = (integer as f64).to_bits() == value.to_bits();
        if whole && integer.unsigned_abs() <= 1 << 62 {
            Self::int(integer)
        } else {
            Self::fractional(value)
        }
    }

    fn fractional(value: f64) -> Self {
        if value.is_nan() {
            return Self::default().with(b"nan");
        }
        let text = Self::default().with(if value.is_sign_negative() { b"-" } else { b"" });
        if value.is_infinite() {
            return text.with(b"inf");
        }
        if value == 0.0 {
            return text.with(b"0");
        }

        let mut buffer = zmij::Buffer::new();
        let shortest = buffer.format_finite(value.abs());
        // In this range, which holds everyday scores, both layouts are plain decimals.
        if (1.0..1e4).contains(&value.abs()) {
            return text.with(shortest.as_bytes());
        }
        let (digits, scale) = Self::significant_digits(shortest);
        let count = digits.len() as i32;
        let exponent = scale + count - 1;

        if scale >= 0 && exponent < count + 7 {
            text.with(&digits).with_zeros(scale)
        } else if scale < 0 && (scale > -7 || exponent.abs() < 4) {
            if exponent < 0 {
                text.with(b"0.").with_zeros(-exponent - 1).with(&digits)
            } else {
                let (whole, fraction) = digits.split_at(exponent as usize + 1);
                text.with(whole).with(b".").with(fraction)
            }
        } else {
            text.with(&digits[..1])
                .with(if count > 1 { b"." } else { b"" })
                .with(&digits[1..])
                .with(if exponent < 0 { b"e-" } else { b"e+" })
                .with(&Self::int(exponent.abs()))
        }
    }

    /// Splits a positive decimal into digits and the power of ten that multiplies them.
    fn significant_digits(decimal: &str) -> (Self, i32) {
        let (significand, exponent) = decimal.split_once('e').unwrap_or((decimal, "0"));
        let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
        let exponent: i32 = exponent.parse().expect("a formatted exponent");

        let all = Self::default()
            .with(whole.as_bytes())
            .with(fraction.as_bytes());
        let leading = all.iter().take_while(|&&digit| digit == b'0').count();
        let trailing = all.iter().rev().take_while(|&&digit| digit == b'0').count();
        let digits = Self::default().with(&all[leading..all.len() - trailing]);
        (digits, exponent - fraction.len() as i32 + trailing as i32)
    }

    #[inline]
    fn with(mut self, bytes: &[u8]) -> Self {
        self.bytes[usize::from(self.len)..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len() as u8;
        self
    }

    fn with_zeros(self, count: i32) -> Self {
        (0..count).fold(self, |text, _| text.with(b"0"))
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
    fn scores_are_laid_out_as_redis_does() {
        for (value, text) in [
            (3.0, "3"),
            (0.1, "0.1"),
            (1e20, "1e+20"),
            (1.5e-7, "1.5e-7"),
        ] {
            assert_eq!(&*NumberText::float(value), text.as_bytes());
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
