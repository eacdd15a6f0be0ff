//! What one thread would answer.

use std::collections::{BTreeMap, VecDeque};

pub const KEYS: usize = 3;

/// Keys are numbers below [`KEYS`].
#[derive(Debug)]
pub enum Operation {
    MGetAll,
    MSet([usize; 2], String),
    MSetNx([usize; 2], String),
    Del([usize; 2]),
    Rename([usize; 2]),
    FlushAll,
    /// In one transaction, gives two keys a value and returns what they held.
    Exchange([usize; 2], String),
    /// A client and a key.
    Watch(usize, usize),
    /// A client sets a key, unless what it watches has changed.
    SetIfUnchanged(usize, usize, String),
    RPush(usize, String),
    BLPop([usize; 2]),
    BLMove([usize; 2]),
    /// Reads all the lists in one transaction.
    ReadLists,
}

impl Operation {
    /// The commands to send. The last one's reply is the operation's.
    pub fn commands(&self) -> Vec<String> {
        let line = match self {
            Self::MGetAll => "MGET k0 k1 k2".into(),
            Self::MSet([a, b], value) => format!("MSET k{a} {value} k{b} {value}"),
            Self::MSetNx([a, b], value) => format!("MSETNX k{a} {value} k{b} {value}"),
            Self::Del([a, b]) => format!("DEL k{a} k{b}"),
            Self::Rename([a, b]) => format!("RENAME k{a} k{b}"),
            Self::FlushAll => "FLUSHALL".into(),
            Self::Exchange([a, b], value) => {
                format!("MULTI; GETSET k{a} {value}; GETSET k{b} {value}; EXEC")
            }
            Self::Watch(_, key) => format!("WATCH k{key}"),
            Self::SetIfUnchanged(_, key, value) => format!("MULTI; SET k{key} {value}; EXEC"),
            Self::RPush(key, value) => format!("RPUSH k{key} {value}"),
            Self::BLPop([a, b]) => format!("BLPOP k{a} k{b} 0.002"),
            Self::BLMove([a, b]) => format!("BLMOVE k{a} k{b} LEFT RIGHT 0.002"),
            Self::ReadLists => "MULTI; LRANGE k0 0 -1; LRANGE k1 0 -1; LRANGE k2 0 -1; EXEC".into(),
        };
        line.split("; ").map(String::from).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    strings: [Option<String>; KEYS],
    lists: [VecDeque<String>; KEYS],
    /// The key that each client watches, until it changes.
    unchanged: BTreeMap<usize, usize>,
}

impl State {
    /// Runs an operation and returns its reply. A wait that times out is a pop that found nothing.
    pub fn apply(&mut self, operation: &Operation) -> String {
        match operation {
            Operation::MGetAll => list(self.strings.clone().map(or_nil)),
            Operation::MSet(keys, value) => {
                self.replace_both(*keys, Some(value));
                "OK".into()
            }
            Operation::MSetNx(keys, value) => {
                let are_free = keys.iter().all(|key| self.strings[*key].is_none());
                if are_free {
                    self.replace_both(*keys, Some(value));
                }
                u8::from(are_free).to_string()
            }
            Operation::Del(keys) => {
                let removed = self.replace_both(*keys, None);
                removed.iter().flatten().count().to_string()
            }
            Operation::Rename([from, to]) => match self.replace(*from, None) {
                None => "ERR no such key".into(),
                value => {
                    self.replace(*to, value);
                    "OK".into()
                }
            },
            Operation::FlushAll => {
                *self = Self::default();
                "OK".into()
            }
            Operation::Exchange(keys, value) => {
                list(self.replace_both(*keys, Some(value)).map(or_nil))
            }
            Operation::Watch(client, key) => {
                self.unchanged.insert(*client, *key);
                "OK".into()
            }
            Operation::SetIfUnchanged(client, key, value) => {
                or_nil(self.unchanged.remove(client).map(|_| {
                    self.replace(*key, Some(value.clone()));
                    "[OK]".into()
                }))
            }
            Operation::RPush(key, value) => {
                self.lists[*key].push_back(value.clone());
                self.lists[*key].len().to_string()
            }
            Operation::BLPop(keys) => or_nil(keys.iter().find_map(|key| {
                let element = self.lists[*key].pop_front()?;
                Some(format!("[k{key}, {element}]"))
            })),
            Operation::BLMove([from, to]) => {
                let element = self.lists[*from].pop_front();
                self.lists[*to].extend(element.clone());
                or_nil(element)
            }
            Operation::ReadLists => list(self.lists.clone().map(list)),
        }
    }

    fn replace(&mut self, key: usize, value: Option<String>) -> Option<String> {
        self.unchanged.retain(|_, watched| *watched != key);
        std::mem::replace(&mut self.strings[key], value)
    }

    fn replace_both(&mut self, keys: [usize; 2], value: Option<&String>) -> [Option<String>; 2] {
        keys.map(|key| self.replace(key, value.cloned()))
    }
}

fn or_nil(value: Option<String>) -> String {
    value.unwrap_or_else(|| "nil".into())
}

fn list(elements: impl Into<Vec<String>>) -> String {
    format!("[{}]", elements.into().join(", "))
}
