//! The kinds of value that settings have.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZero;
use std::path::PathBuf;

use minium_net::DriverKind;

/// A value that reads from, and writes to, the text of a flag or of `CONFIG`.
pub trait SettingValue: Sized {
    /// The error says what is wrong, in Redis's words where it has some.
    fn parse(text: &str) -> Result<Self, String>;

    fn render(&self) -> String;

    /// The text that the words of a line, or those after a flag, stand for.
    fn text_of(words: &[String]) -> Result<String, String> {
        Ok(words.join(" "))
    }

    /// The value after `text` is set. Most values are simply replaced.
    fn amended(&self, text: &str) -> Result<Self, String> {
        Self::parse(text)
    }
}

/// For free text, where joining words would make a trailing comment part of a password or a path.
pub(crate) fn only_word(words: &[String]) -> Result<String, String> {
    match words {
        [word] => Ok(word.clone()),
        _ => Err("it takes one value; quote one that has spaces".into()),
    }
}

/// Makes an enum a [`SettingValue`]: `choices!(Mode { "fast" => Fast, "safe" => Safe });`
macro_rules! choices {
    ($type:ty { $($word:literal => $variant:ident),+ $(,)? }) => {
        impl $crate::settings::SettingValue for $type {
            fn parse(text: &str) -> std::result::Result<Self, String> {
                match text.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("argument(s) must be one of the following: {}", [$($word),+].join(", "))),
                }
            }

            fn render(&self) -> String {
                match self { $(Self::$variant => $word,)+ }.into()
            }
        }
    };
}

pub(crate) use choices;

choices!(DriverKind { "auto" => Auto, "io_uring" => IoUring, "mio" => Mio });

impl SettingValue for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "yes" => Ok(true),
            "no" => Ok(false),
            _ => Err("argument must be 'yes' or 'no'".into()),
        }
    }

    fn render(&self) -> String {
        if *self { "yes" } else { "no" }.into()
    }
}

impl SettingValue for String {
    fn text_of(words: &[String]) -> Result<String, String> {
        only_word(words)
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    fn render(&self) -> String {
        self.clone()
    }
}

impl SettingValue for PathBuf {
    fn text_of(words: &[String]) -> Result<String, String> {
        only_word(words)
    }

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    fn render(&self) -> String {
        self.display().to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Integer<const MIN: i64, const MAX: i64>(pub i64);

impl<const MIN: i64, const MAX: i64> Integer<MIN, MAX> {
    /// The value, for a setting that cannot be negative.
    #[inline]
    pub fn get(self) -> usize {
        const { assert!(MIN >= 0) };
        self.0 as usize
    }

    fn new(value: i64) -> Result<Self, String> {
        if !(MIN..=MAX).contains(&value) {
            return Err(format!(
                "argument must be between {MIN} and {MAX} inclusive"
            ));
        }
        Ok(Self(value))
    }
}

impl<const MIN: i64, const MAX: i64> SettingValue for Integer<MIN, MAX> {
    fn parse(text: &str) -> Result<Self, String> {
        Self::new(
            text.parse()
                .map_err(|_| "argument couldn't be parsed into an integer")?,
        )
    }

    fn render(&self) -> String {
        self.0.to_string()
    }
}

/// A number of bytes, which may be given with a unit: `1k` is 1000 and `1kb` is 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory<const MIN: i64, const MAX: i64>(Integer<MIN, MAX>);

impl<const MIN: i64, const MAX: i64> Memory<MIN, MAX> {
    #[inline]
    pub fn get(self) -> usize {
        self.0.get()
    }
}

impl<const MIN: i64, const MAX: i64> SettingValue for Memory<MIN, MAX> {
    fn parse(text: &str) -> Result<Self, String> {
        const UNITS: [(&str, i64); 8] = [
            ("", 1),
            ("b", 1),
            ("k", 1000),
            ("kb", 1 << 10),
            ("m", 1_000_000),
            ("mb", 1 << 20),
            ("g", 1_000_000_000),
            ("gb", 1 << 30),
        ];
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let unit = UNITS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(unit));
        let bytes = unit.and_then(|(_, size)| digits.parse::<i64>().ok()?.checked_mul(*size));
        Integer::new(bytes.ok_or("argument must be a memory value")?).map(Self)
    }

    fn render(&self) -> String {
        self.0.render()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Threads(Integer<0, 256>);

impl Threads {
    pub fn get(self) -> usize {
        let cores = || std::thread::available_parallelism().ok();
        NonZero::new(self.0.get())
            .or_else(cores)
            .map_or(1, NonZero::get)
    }
}

impl SettingValue for Threads {
    fn parse(text: &str) -> Result<Self, String> {
        SettingValue::parse(text).map(Self)
    }

    fn render(&self) -> String {
        self.0.render()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub ip: IpAddr,
    /// Whether the server starts even if the machine lacks this address.
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub struct Addresses(pub Vec<Address>);

impl SettingValue for Addresses {
    fn parse(text: &str) -> Result<Self, String> {
        let address = |word: &str| {
            let ip = match word.strip_prefix('-').unwrap_or(word) {
                "*" => Ipv4Addr::UNSPECIFIED.into(),
                "::*" => Ipv6Addr::UNSPECIFIED.into(),
                "localhost" => Ipv4Addr::LOCALHOST.into(),
                ip => ip
                    .parse()
                    .map_err(|_| format!("'{ip}' is not an IP address"))?,
            };
            Ok(Address {
                ip,
                optional: word.starts_with('-'),
            })
        };
        text.split_whitespace()
            .map(address)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn render(&self) -> String {
        let word = |address: &Address| {
            format!("{}{}", if address.optional { "-" } else { "" }, address.ip)
        };
        self.0.iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

#[derive(Clone, Debug)]
pub struct Percentiles(pub Vec<f64>);

impl SettingValue for Percentiles {
    fn parse(text: &str) -> Result<Self, String> {
        let percentile = |word: &str| {
            word.parse()
                .ok()
                .filter(|value| (0.0..=100.0).contains(value))
        };
        let all: Option<_> = text.split_whitespace().map(percentile).collect();
        all.map(Self)
            .ok_or_else(|| "percentiles must be numbers between 0 and 100".into())
    }

    fn render(&self) -> String {
        self.0
            .iter()
            .map(f64::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    }
}
