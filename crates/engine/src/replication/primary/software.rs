//! What each kind of replica can hold. A peer is never sent what it would misread.

use std::fmt;

use minium_commands::prelude::*;
use minium_rdb::{Dialect, payload};
use minium_resp::Argv;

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
