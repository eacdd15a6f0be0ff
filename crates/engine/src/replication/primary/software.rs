//! What each kind of replica can hold. A peer is never sent what it would misread.

use std::fmt;

use minium_commands::prelude::*;
use minium_rdb::{Dialect, payload};
use minium_resp::Argv;
use minium_text::parse_int;

use crate::table::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Software {
    Redis,
    Valkey,
    /// A Redis before 8, or a Valkey before 9.
    OlderPeer,
    Minium,
    /// A program such as `redis-cli --rdb`, which gets the data as `dump.rdb` has it.
    Tool,
}

impl fmt::Display for Software {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Redis => "a Redis replica",
            Self::Valkey => "a Valkey replica",
            Self::OlderPeer => "a replica older than Redis 8 and Valkey 9",
            Self::Minium => "a Minium replica",
            Self::Tool => "a backup tool",
        })
    }
}

impl Software {
    /// In the order of their numbers.
    pub(super) const PEERS: [Self; 3] = [Self::Redis, Self::Valkey, Self::OlderPeer];

    pub(crate) fn is_peer(self) -> bool {
        Self::PEERS.contains(&self)
    }

    /// The dialect that carries the most to it.
    pub(crate) fn dialect(self) -> Dialect {
        match self {
            Self::Redis | Self::Minium => Dialect::Redis,
            Self::Valkey => Dialect::Valkey,
            Self::OlderPeer | Self::Tool => Dialect::Portable,
        }
    }

    /// Refuses a client's command whose effects this peer could not take.
    pub(crate) fn admit(self, command: &Command, argv: Argv) -> Result {
        match self.lacks(command, argv) {
            Some(what) => Err(Error::message(format_args!(
                "{self} is attached, and cannot take {what}"
            ))),
            None => Ok(()),
        }
    }

    /// What this peer could not take of a command in the stream. That may be another peer's.
    pub(super) fn misreads(self, command: &Command, argv: Argv) -> Option<&'static str> {
        let is_unknown = match command.spec.name {
            "restore" | "restore-asking" => {
                !payload::is_readable(argv.get(3).unwrap_or_default(), self.dialect())
            }
            "delex" | "increx" => self != Self::Redis,
            "delifeq" => self != Self::Valkey,
            "xadd" | "xtrim" => self != Self::Redis && has_stream_option(argv, &["KEEPREF"]),
            _ => false,
        };
        (self.lacks(command, argv)).or(is_unknown.then_some("another server's form of a command"))
    }

    /// The feature that a command needs, if this peer does not have it.
    fn lacks(self, command: &Command, argv: Argv) -> Option<&'static str> {
        let word = |position| argv.get(position).unwrap_or_default();
        let (feature, known_to): (_, &[Self]) = match command.spec.name {
            name if name.starts_with("queue.") => ("list leases", &[]),
            "saddex" | "sexpire" | "spexpire" | "sexpireat" | "spexpireat" | "spersist"
            | "zexpire" | "zpexpire" | "zexpireat" | "zpexpireat" | "zpersist" => {
                ("set and sorted set member deadlines", &[])
            }
            "restore" | "restore-asking" if payload::is_minium_only(word(3)) => {
                ("a value that only Minium can hold", &[])
            }
            "hexpire" | "hpexpire" | "hexpireat" | "hpexpireat" | "hpersist" | "hgetex"
            | "hsetex" => ("hash field deadlines", &[Self::Redis, Self::Valkey]),
            "msetex" => ("MSETEX", &[Self::Redis, Self::Valkey]),
            "xackdel" | "xdelex" | "xnack" | "xcfgset" | "xidmprecord" => {
                ("the stream commands of Redis 8", &[Self::Redis])
            }
            "xadd" | "xtrim"
                if has_stream_option(argv, &["DELREF", "ACKED", "IDMP", "IDMPAUTO"]) =>
            {
                ("the stream options of Redis 8", &[Self::Redis])
            }
            "bitop" if !is_any(word(1), &["AND", "OR", "XOR", "NOT"]) => {
                ("the BITOP operations of Redis 8", &[Self::Redis])
            }
            "zunionstore" | "zinterstore" if has_words(argv, &["AGGREGATE", "COUNT"]) => {
                ("AGGREGATE COUNT", &[Self::Redis])
            }
            "geosearchstore" if has_words(argv, &["BYPOLYGON"]) => ("BYPOLYGON", &[Self::Valkey]),
            name if self != Self::Redis && has_unusual_float(name, argv) => {
                ("a number in hexadecimal or after a space", &[Self::Redis])
            }
            _ => return None,
        };
        (!known_to.contains(&self)).then_some(feature)
    }
}

fn is_any(word: &[u8], keywords: &[&str]) -> bool {
    (keywords.iter()).any(|keyword| word.eq_ignore_ascii_case(keyword.as_bytes()))
}

/// Whether `keywords` come in a row, after a command's first two arguments.
fn has_words(argv: Argv, keywords: &[&str]) -> bool {
    (3..argv.len()).any(|start| {
        (keywords.iter().zip(start..))
            .all(|(keyword, at)| is_any(argv.get(at).unwrap_or_default(), &[keyword]))
    })
}

/// Looks among the options of `XADD` or `XTRIM`, and not among an entry's fields.
fn has_stream_option(argv: Argv, wanted: &[&str]) -> bool {
    let mut words = argv.iter().skip(2);
    while let Some(word) = words.next() {
        if is_any(word, wanted) {
            return true;
        } else if is_any(word, &["MAXLEN", "MINID", "LIMIT"]) {
            words.find(|value| !is_any(value, &["~", "="]));
        } else if !is_any(word, &["NOMKSTREAM", "KEEPREF"]) {
            break;
        }
    }
    false
}

/// Whether a command that is recorded as it came has a score, a weight or a coordinate in a form
/// that only Redis reads. Keys and members may look the same, so positions matter.
fn has_unusual_float(name: &str, argv: Argv) -> bool {
    let (word, end) = (|at| argv.get(at).unwrap_or_default(), argv.len());
    let is_unusual = |at| {
        let number = word(at).strip_prefix(b"(").unwrap_or(word(at));
        match number {
            [b'0', b'x' | b'X', ..] | [b'+' | b'-', b'0', b'x' | b'X', ..] => true,
            _ => number.first().is_some_and(u8::is_ascii_whitespace),
        }
    };
    let after_flags = || {
        let is_flag = |at: &usize| is_any(word(*at), &["NX", "XX", "GT", "LT", "CH", "INCR"]);
        (2..end).skip_while(is_flag)
    };
    match name {
        "zadd" => after_flags().step_by(2).any(is_unusual),
        "zincrby" => is_unusual(2),
        "zremrangebyscore" => (2..4).any(is_unusual),
        "zrangestore" => (3..5).any(is_unusual) && has_words(argv, &["BYSCORE"]),
        "zunionstore" | "zinterstore" => {
            let keys = parse_int(word(2)).and_then(|count| usize::try_from(count).ok());
            (3..end).skip(keys.unwrap_or(end)).any(is_unusual)
        }
        "geoadd" => (after_flags().step_by(3)).any(|at| (at..at + 2).any(is_unusual)),
        "georadius" => (2..5).any(is_unusual),
        "georadiusbymember" => is_unusual(3),
        "geosearchstore" => {
            (3..end).any(|at| is_unusual(at) && !is_any(word(at - 1), &["FROMMEMBER"]))
        }
        _ => false,
    }
}
