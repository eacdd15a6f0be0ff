//! The `#!lua` line that may start a script and must start a library.

use minium_resp::split_arguments;

use crate::library::{INVALID_NAME, is_valid_name};

/// What a script declares about itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    pub const NO_WRITES: Self = Self(1);
    pub const ALLOW_OOM: Self = Self(1 << 1);
    pub const ALLOW_STALE: Self = Self(1 << 2);

    /// In the order of their bits.
    const NAMES: [&str; 5] = [
        "no-writes",
        "allow-oom",
        "allow-stale",
        "no-cluster",
        "allow-cross-slot-keys",
    ];

    pub fn contains(self, flag: Self) -> bool {
        self.0 & flag.0 == flag.0
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let bits = (0..).zip(Self::NAMES);
        bits.filter_map(move |(bit, name)| self.contains(Self(1 << bit)).then_some(name))
    }

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        let mut names = Self::NAMES.iter();
        let bit = names.position(|known| known.as_bytes().eq_ignore_ascii_case(name))?;
        Some(Self(1 << bit))
    }

    pub(crate) fn with(self, flag: Self) -> Self {
        Self(self.0 | flag.0)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct ScriptHeader<'a> {
    /// `None` for a script without a shebang, which is checked command by command instead.
    pub flags: Option<Flags>,
    pub body: &'a [u8],
}

impl<'a> ScriptHeader<'a> {
    /// The error is a whole error reply.
    pub fn parse(source: &'a [u8]) -> Result<Self, String> {
        if !source.starts_with(b"#!") {
            return Ok(Self {
                flags: None,
                body: source,
            });
        }
        let Shebang {
            engine,
            options,
            body,
        } = Shebang::split(source).ok_or("ERR Invalid script shebang")?;
        if engine != "lua" {
            return Err(format!(
                "ERR Unexpected engine in script shebang: #!{engine}"
            ));
        }
        let mut flags = Flags::default();
        for option in options {
            let names = (option.strip_prefix("flags="))
                .ok_or_else(|| format!("ERR Unknown lua shebang option: {option}"))?;
            for name in names.split_terminator(',') {
                let flag = Flags::named(name.as_bytes())
                    .ok_or_else(|| format!("ERR Unexpected flag in script shebang: {name}"))?;
                flags = flags.with(flag);
            }
        }
        Ok(Self {
            flags: Some(flags),
            body,
        })
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct LibraryHeader<'a> {
    pub name: String,
    pub body: &'a [u8],
}

impl<'a> LibraryHeader<'a> {
    /// The error is a whole error reply.
    pub fn parse(source: &'a [u8]) -> Result<Self, String> {
        if !source.starts_with(b"#!") {
            return Err("ERR Missing library metadata".into());
        }
        let Shebang {
            engine,
            options,
            body,
        } = Shebang::split(source).ok_or("ERR Invalid library metadata")?;
        let mut name = None;
        for option in options {
            let (_, value) = (option.split_once('='))
                .filter(|(key, _)| key.eq_ignore_ascii_case("name"))
                .ok_or_else(|| format!("ERR Invalid metadata value given: {option}"))?;
            if name.replace(value.to_owned()).is_some() {
                let message = "ERR Invalid metadata value, name argument was given multiple times";
                return Err(message.into());
            }
        }
        let name = name.ok_or("ERR Library name was not given")?;
        if !is_valid_name(name.as_bytes()) {
            return Err(INVALID_NAME.into());
        }
        if !engine.eq_ignore_ascii_case("lua") {
            return Err(format!("ERR Engine '{engine}' not found"));
        }
        Ok(Self { name, body })
    }
}

struct Shebang<'a> {
    engine: String,
    options: Vec<String>,
    /// Starts with the shebang's line break, so that line numbers stay right.
    body: &'a [u8],
}

impl<'a> Shebang<'a> {
    fn split(source: &'a [u8]) -> Option<Self> {
        let (line, body) = source.split_at(memchr::memchr(b'\n', source)?);
        let words = split_arguments(line)?;
        let mut words = words.iter().map(|word| String::from_utf8_lossy(word));
        Some(Self {
            engine: words.next()?.strip_prefix("#!")?.to_owned(),
            options: words.map(String::from).collect(),
            body,
        })
    }
}
