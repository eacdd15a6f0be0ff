//! The decimal digits of a double, by Loitsch's Grisu2.
//!
//! The digits always read back exactly, and for all but about one double in a thousand they are
//! the fewest that do. Newer algorithms have no such exceptions, but Redis and Valkey print these
//! digits, and programs compare scores as text.

const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// The exponent of the last bit of a subnormal.
const LEAST_EXPONENT: i32 = f64::MIN_EXP - f64::MANTISSA_DIGITS as i32;
/// Scaling brings a binary exponent to this or a little above, so the whole part fits 32 bits.
const LEAST_SCALED_EXPONENT: i32 = -60;

const FIRST_POWER: i32 = -348;
const POWER_STEP: i32 = 8;
/// Every eighth power of ten, as a significand with its top bit set and a binary exponent.
static POWERS: [(u64, i32); 87] = {
    let mut powers = [(0, 0); 87];
    let mut index = 0;
    while index < powers.len() {
        powers[index] = power_of_ten(FIRST_POWER + POWER_STEP * index as i32);
        index += 1;
    }
    powers
};

const fn power_of_ten(mut power: i32) -> (u64, i32) {
    // Four spare bits leave room to multiply by ten.
    const PRECISION: u32 = 124;
    let (mut significand, mut exponent) = (1u128 << (PRECISION - 1), 1 - PRECISION as i32);
    while power != 0 {
        if power > 0 {
            significand *= 10;
        } else {
            significand = (significand << 4) / 5;
            exponent -= 5;
        }
        let excess = significand.ilog2() + 1 - PRECISION;
        significand >>= excess;
        exponent += excess as i32;
        power -= power.signum();
    }
    let dropped = PRECISION - u64::BITS;
    let rounded = (significand + (1 << (dropped - 1))) >> dropped;
    (rounded as u64, exponent + dropped as i32)
}

/// Digits and the power of ten that multiplies them, for a finite `value` above zero.
#[inline]
pub(crate) fn decimal(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << FRACTION_BITS) - 1);
    let (significand, exponent) = match (value.to_bits() >> FRACTION_BITS) as i32 {
        0 => (fraction, LEAST_EXPONENT),
        biased => (fraction | 1 << FRACTION_BITS, LEAST_EXPONENT + biased - 1),
    };

    // Whatever lies within half a step of the value reads back as the value.
    let shift = significand.leading_zeros();
    let (middle, exponent) = (significand << shift, exponent - shift as i32);
    let above = 1 << (shift - 1);
    let below = if fraction == 0 { above / 2 } else { above };

    let (index, (factor, factor_exponent)) = scaling_power(exponent);
    let scale = |number: u64| ((u128::from(number) * u128::from(factor) + (1 << 63)) >> 64) as u64;
    // Scaling may be off by one, so the interval narrows by as much.
    let (low, high) = (scale(middle - below) + 1, scale(middle + above) - 1);
    let point = -(exponent + factor_exponent + 64) as u32;
    let (digits, power) = fewest_digits(high, high - low, high - scale(middle), point);
    (digits, power - FIRST_POWER - POWER_STEP * index as i32)
}

/// The first of [`POWERS`] that scales `exponent` far enough, and its index.
#[inline]
fn scaling_power(exponent: i32) -> (usize, (u64, i32)) {
    let wanted = LEAST_SCALED_EXPONENT - 64 - exponent;
    // Neighbouring powers are under 27 bits apart, so this estimate is never too high.
    let mut index = ((wanted - POWERS[0].1) / 27) as usize;
    while POWERS[index].1 < wanted {
        index += 1;
    }
    (index, POWERS[index])
}

/// The shortest decimal at most `width` below `high`, moved as near as it gets to `target` below
/// `high`. All three have `point` bits after the binary point.
#[inline]
fn fewest_digits(high: u64, mut width: u64, mut target: u64, point: u32) -> (u64, i32) {
    let mut unit = 1 << point;
    let (mut digits, mut rest, mut power) = (high >> point, high & (unit - 1), 0);
    if rest <= width {
        while digits >= 10 && rest + digits % 10 * unit <= width {
            rest += digits % 10 * unit;
            (digits, unit, power) = (digits / 10, unit * 10, power + 1);
        }
    } else {
        while rest >= width {
            (rest, width, target) = (rest * 10, width * 10, target * 10);
            (digits, rest, power) = (digits * 10 + (rest >> point), rest & (unit - 1), power - 1);
        }
    }
    while rest < target
        && width - rest >= unit
        && (rest + unit < target || target - rest > rest + unit - target)
    {
        digits -= 1;
        rest += unit;
    }
    (digits, power)
}
