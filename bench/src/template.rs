//! Commands with placeholders, such as `SET key:{k} {v}; GET key:{k}`.
//!
//! One expansion of a template is a unit. Numbers have eight digits unless stated.
//!
//! | Placeholder | Stands for |
//! |---|---|
//! | `{k}`, `{m}` | the unit's key and member numbers |
//! | `{K}`, `{M}` | another key or member number, drawn anew each time |
//! | `{h}` | a member number that exists half of the time |
//! | `{n}` | `{m}` without leading zeros |
//! | `{s}` | an integer of 31 bits, scattered, and different for each key and member |
//! | `{r}` | any eight digits |
//! | `{u}` | the unit's serial number |
//! | `{v}`, `{v6}` | a value of the workload's size, or of six bytes |

use clap::ValueEnum;
use fastrand::Rng;
use minium_resp::{Request, split_arguments};

const DIGITS: usize = 8;
const SCATTER: u64 = 2_654_435_761;

/// What each unit is wrapped in.
#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Wrap {
    #[default]
    Plain,
    Multi,
    Script,
}

enum Piece {
    Text(Vec<u8>),
    Placeholder(u8),
}

type Argument = Vec<Piece>;

/// The numbers that one unit is made from.
pub struct Unit {
    pub serial: u64,
    pub key: u64,
    pub member: u64,
}

pub struct Template {
    commands: Vec<Vec<Argument>>,
    keys: u64,
    members: u64,
    random: Rng,
    argument: Vec<u8>,
    request: Request,
}

impl Template {
    pub fn new(text: &str, wrap: Wrap, keys: u64, members: u64, value_bytes: usize) -> Self {
        let commands = text.split("; ").map(str::to_owned);
        let commands: Vec<_> = match wrap {
            Wrap::Plain => commands.collect(),
            Wrap::Multi => ["MULTI".into()]
                .into_iter()
                .chain(commands)
                .chain(["EXEC".into()])
                .collect(),
            Wrap::Script => commands
                .map(|command| format!("EVAL 'return redis.call(unpack(ARGV))' 0 {command}"))
                .collect(),
        };
        let parse = |command: &String| {
            let words = split_arguments(command.as_bytes()).expect("balanced quotes");
            words
                .iter()
                .map(|word| parse_argument(word, value_bytes))
                .collect()
        };
        Self {
            commands: commands.iter().map(parse).collect(),
            keys,
            members,
            random: Rng::with_seed(1),
            argument: Vec::new(),
            request: Request::default(),
        }
    }

    pub fn commands(&self) -> usize {
        self.commands.len()
    }

    /// Appends one unit in RESP.
    pub fn expand(&mut self, unit: &Unit, out: &mut Vec<u8>) {
        for command in &self.commands {
            self.request.clear();
            for pieces in command {
                self.argument.clear();
                for piece in pieces {
                    let (number, width) = match piece {
                        Piece::Text(text) => {
                            self.argument.extend_from_slice(text);
                            continue;
                        }
                        Piece::Placeholder(b'k') => (unit.key, DIGITS),
                        Piece::Placeholder(b'm') => (unit.member, DIGITS),
                        Piece::Placeholder(b'K') => (self.random.u64(..self.keys), DIGITS),
                        Piece::Placeholder(b'M') => (self.random.u64(..self.members), DIGITS),
                        Piece::Placeholder(b'h') => (self.random.u64(..2 * self.members), DIGITS),
                        Piece::Placeholder(b'n') => (unit.member, 0),
                        Piece::Placeholder(b's') => (
                            (unit.key * self.members + unit.member) * SCATTER % (1 << 31),
                            0,
                        ),
                        Piece::Placeholder(b'r') => (self.random.u64(..100_000_000), DIGITS),
                        Piece::Placeholder(b'u') => (unit.serial, DIGITS),
                        Piece::Placeholder(other) => {
                            panic!("no placeholder {}", char::from(*other))
                        }
                    };
                    push_number(&mut self.argument, number, width);
                }
                self.request.push(&self.argument);
            }
            self.request.argv().encode(out);
        }
    }
}

fn push_number(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits);
}

fn parse_argument(word: &[u8], value_bytes: usize) -> Argument {
    let mut parts = word.split(|byte| b"{}".contains(byte));
    let mut pieces = Vec::new();
    while let Some(text) = parts.next() {
        pieces.push(Piece::Text(text.to_vec()));
        pieces.extend(parts.next().map(|name| match name {
            [b'v', size @ ..] => {
                let size = String::from_utf8_lossy(size).parse().unwrap_or(value_bytes);
                let mut random = Rng::with_seed(1);
                Piece::Text((0..size).map(|_| random.alphabetic() as u8).collect())
            }
            _ => Piece::Placeholder(name[0]),
        }));
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_and_units_wrapped() {
        let mut template = Template::new("LSET k:{k} {n} x; PING", Wrap::Multi, 10, 10, 0);
        let mut out = Vec::new();
        template.expand(
            &Unit {
                serial: 0,
                key: 7,
                member: 3,
            },
            &mut out,
        );
        let text = String::from_utf8(out).unwrap();
        let words: Vec<_> = text
            .lines()
            .filter(|line| !line.starts_with(['*', '$']))
            .collect();
        assert_eq!(
            words,
            ["MULTI", "LSET", "k:00000007", "3", "x", "PING", "EXEC"]
        );
    }
}
