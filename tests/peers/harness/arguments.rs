//! The kinds of argument that templates can name. Most are ordinary, some are awkward.

use fastrand::Rng;

pub type Generator = fn(&mut Rng) -> Vec<u8>;

/// 2100-01-01, so nothing expires while a test runs.
const FAR_FUTURE_SECONDS: i64 = 4_102_444_800;

const AWKWARD_INTEGERS: &str = "9223372036854775807|9223372036854775806|-9223372036854775808|\
    -9223372036854775807|9223372036854775808|4294967296|2147483648|-2147483649|32768|-129|\
    007|-0|+1|1.0|1e2| 1|1 ||-";
const AWKWARD_FLOATS: &str = "inf|-inf|+inf|Infinity|nan|-0|0.1|0.2|1e17|1e21|1e-7|1e308|-1e308|\
    1e309|4.9e-324|9007199254740993|3.0000000000000004|.5|5.|+1.5|1e|0x10| 1|1 |";
const AWKWARD_TEXTS: &str = "|\0|\r\n|a b|\"|*|汉字|A|aa|a\0b";
const PATTERNS: &str = "*|k*|m*|?1|??|*1*|[km][0-3]|[^k]*|[3-0]|k[|\\*|\\k1|*\\|[]|[0-9]*|";

pub fn named(name: &str) -> Option<Generator> {
    Some(match name {
        "key" => key,
        "value" | "member" | "field" => text,
        // One of thousands of short words or integers, for growing a collection.
        "word" => |rng| format!("m{}", rng.u32(..3000)).into(),
        "number" => |rng| decimal(rng.i64(-1000..3000)),
        "small" => |rng| decimal(rng.i64(0..6)),
        "int" => int,
        "index" => index,
        // Never huge, because a negative count can ask for that many elements.
        "count" => |rng| match rng.u8(..8) {
            0 => one_of(rng, "300|-300|1.5||01"),
            _ => decimal(rng.i64(-3..8)),
        },
        "float" => float,
        "longitude" => |rng| degrees(rng, 180.0),
        "latitude" => |rng| degrees(rng, 85.05),
        "pattern" => |rng| one_of(rng, PATTERNS),
        // Times in seconds and milliseconds are far away, already past, or out of range.
        "ttl" => |rng| time(rng, 0, 1),
        "pttl" => |rng| time(rng, 0, 1000),
        "at" => |rng| time(rng, FAR_FUTURE_SECONDS, 1),
        "pat" => |rng| time(rng, FAR_FUTURE_SECONDS, 1000),
        // Milliseconds that run out while a test runs, so no peer would answer alike.
        "moment" => |rng| rng.u64(1..=super::MOMENT_MILLIS).to_string().into(),
        _ => return None,
    })
}

fn key(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..25) {
        0 => "other".into(),
        1 => one_of(rng, "missing||k\0\r\n"),
        _ => format!("k{}", rng.u8(..5)).into(),
    }
}

fn text(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..40) {
        0 => vec![b'x'; [44, 45, 64, 65, 127, 128, 255, 256, 9000][rng.usize(..9)]],
        1 => vec![rng.u8(0x80..); 2],
        2..5 => one_of(rng, AWKWARD_TEXTS),
        5..8 => one_of(rng, AWKWARD_INTEGERS),
        8..18 => decimal(rng.i64(-2..8)),
        _ => format!("m{}", rng.u8(..12)).into(),
    }
}

fn int(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..5) {
        0 => one_of(rng, AWKWARD_INTEGERS),
        _ => decimal(rng.i64(-10..100)),
    }
}

fn index(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..10) {
        0 => one_of(rng, AWKWARD_INTEGERS),
        1..3 => decimal(rng.i64(-700..700)),
        _ => decimal(rng.i64(-6..7)),
    }
}

fn float(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..6) {
        0 => one_of(rng, AWKWARD_FLOATS),
        1..3 => (f64::from(rng.i32(-400..400)) / 40.0).to_string().into(),
        _ => decimal(rng.i64(-5..10)),
    }
}

/// Mostly within one region, so that searches find something.
fn degrees(rng: &mut Rng, limit: f64) -> Vec<u8> {
    let reach = if rng.bool() { limit } else { 10.0 };
    ((rng.f64() * 2.0 - 1.0) * reach).to_string().into()
}

fn time(rng: &mut Rng, start_seconds: i64, units_per_second: i64) -> Vec<u8> {
    match rng.u8(..8) {
        0 => one_of(rng, "0|-1|-9223372036854775808|9223372036854775808|1.5|"),
        _ => decimal((start_seconds + rng.i64(1..6) * 100_000) * units_per_second),
    }
}

fn decimal(number: i64) -> Vec<u8> {
    number.to_string().into()
}

fn one_of(rng: &mut Rng, choices: &str) -> Vec<u8> {
    let choices: Vec<_> = choices.split('|').collect();
    choices[rng.usize(..choices.len())].into()
}
