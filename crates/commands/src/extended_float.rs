//! The 80-bit arithmetic of `INCRBYFLOAT`, in which 0.1 + 0.2 prints as 0.3.

use rustc_apfloat::ieee::{Double, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use crate::FromArgs;
use crate::prelude::*;

const MAX_TEXT_BYTES: usize = 5 * 1024 - 1;
const DECIMALS: usize = 17;
const SIGNIFICAND_BITS: i32 = 64;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct ExtendedFloat(X87DoubleExtended);

impl ExtendedFloat {
    pub(crate) const ZERO: Self = Self(X87DoubleExtended::ZERO);

    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_short_decimal(text).or_else(|| Self::parse_any(text))
    }

    /// The usual numbers need one division, where the library would use big integers.
    fn parse_short_decimal(text: &[u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let mut parts = unsigned.splitn(2, |&byte| byte == b'.');
        let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
        if !(1..=20).contains(&whole.len()) || fraction.len() > DECIMALS {
            return None;
        }
        let digits = whole.iter().chain(fraction).try_fold(0, |high, &digit| {
            Some(high * 10 + u128::from(char::from(digit).to_digit(10)?))
        })?;
        // The quotient has over 70 bits. Its lowest stands for the remainder, to break ties.
        let shift = digits.leading_zeros() % u128::BITS;
        let (dividend, divisor) = (digits << shift, 10u128.pow(fraction.len() as u32));
        let quotient = (dividend / divisor) | u128::from(dividend % divisor != 0);
        let value = X87DoubleExtended::from_u128(quotient).value;
        let value = value.scalbn(-(shift as i32));
        Some(Self(if unsigned == text { value } else { -value }))
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text)
            .ok()
            .filter(|text| text.len() <= MAX_TEXT_BYTES)?;
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        if ["inf", "infinity"]
            .iter()
            .any(|word| unsigned.eq_ignore_ascii_case(word))
        {
            let infinity = X87DoubleExtended::INFINITY;
            return Some(Self(if text.starts_with('-') {
                -infinity
            } else {
                infinity
            }));
        }
        // The library accepts forms, such as "1e" and ".", that are not numbers.
        let is_hex = unsigned.starts_with("0x") || unsigned.starts_with("0X");
        let text = match is_hex {
            true if !text.contains(['p', 'P']) => &format!("{text}p0"),
            true => text,
            false => text.parse::<f64>().is_ok().then_some(text)?,
        };
        let parsed = X87DoubleExtended::from_str_r(text, Round::NearestTiesToEven).ok()?;
        let vanished = parsed.status.contains(Status::UNDERFLOW) && parsed.value.is_zero();
        (parsed.value.is_finite() && !vanished).then_some(Self(parsed.value))
    }

    pub(crate) fn largest() -> Self {
        Self(X87DoubleExtended::largest())
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        Self((self.0 - other.0).value)
    }

    pub(crate) fn is_finite(self) -> bool {
        self.0.is_finite()
    }

    /// The nearest 64-bit number, which may be infinite.
    pub(crate) fn to_f64(self) -> f64 {
        let narrow: Double = self.0.convert(&mut false).value;
        f64::from_bits(narrow.to_bits() as u64)
    }

    pub(crate) fn checked_add(self, other: Self) -> Result<Self> {
        let sum = Self((self.0 + other.0).value);
        let error = Error::Fixed("ERR increment would produce NaN or Infinity");
        sum.is_finite().then_some(sum).ok_or(error)
    }

    /// A finite number rounded to 17 decimals, with no exponent and no trailing zeros.
    pub(crate) fn to_text(self) -> String {
        if self.0.is_zero() {
            return "0".into();
        }
        // The value is exactly `significand * 2^exponent`.
        let significand = u128::from(self.0.to_bits() as u64);
        let exponent = self.0.ilogb() + 1 - SIGNIFICAND_BITS;
        if exponent >= 0 {
            // Enough digits for any integer, and enough padding never to need an exponent.
            return format!("{:5000.5000}", self.0);
        }

        let unit = 10u128.pow(DECIMALS as u32);
        let scaled = shift_to_nearest_even(significand * unit, exponent.unsigned_abs());
        let sign = if self.0.is_negative() && scaled != 0 {
            "-"
        } else {
            ""
        };
        let (mut whole, mut fraction) = (itoa::Buffer::new(), itoa::Buffer::new());
        // The added digit pads the fraction with zeros.
        let fraction = fraction.format((unit + scaled % unit) as u64)[1..].trim_end_matches('0');
        let point = if fraction.is_empty() { "" } else { "." };
        [sign, whole.format(scaled / unit), point, fraction].concat()
    }
}

fn shift_to_nearest_even(value: u128, shift: u32) -> u128 {
    let Some(quotient) = value.checked_shr(shift) else {
        return 0;
    };
    let (remainder, half) = (value - (quotient << shift), 1 << (shift - 1));
    quotient + u128::from(remainder > half || (remainder == half && quotient % 2 == 1))
}

impl FromArgs<'_> for ExtendedFloat {
    fn from_args(args: &mut Args) -> Result<Self> {
        Self::parse(args.parse()?).ok_or(Error::NOT_FLOAT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_decimals_parse_as_the_library_parses_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut digits =
                |max: usize| -> String { (0..rng.usize(1..=max)).map(|_| rng.digit(10)).collect() };
            let text = format!("-{}.{}", digits(20), digits(DECIMALS));
            let text = &text.as_bytes()[rng.usize(..2)..];
            let bits = |number: Option<ExtendedFloat>| number.unwrap().0.to_bits();
            assert_eq!(
                bits(ExtendedFloat::parse_short_decimal(text)),
                bits(ExtendedFloat::parse_any(text))
            );
        }
    }
}
