//! A small language for random commands.
//!
//! | Form | Gives |
//! |---|---|
//! | `{key}` | a random argument of a kind named in [`arguments`] |
//! | `{NX\|EX ttl}` | one of the alternatives; inside braces, a kind needs no braces of its own |
//! | `{?NX\|XX}` | one of them, or nothing |
//! | `{+key value}` | that, one to four times |
//! | `{*member}` | that, up to 600 times: enough to outgrow any packed encoding |
//! | `{#key}` | a count, then that as many times |
//! | `{=float}` | that, as many times as the last count |
//! | `({float}`, `{small}-{small}` | parts that touch make one argument |
//! | `MULTI ; GET {key} ; EXEC` | several commands in a row |

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

use fastrand::Rng;

use super::Command;
use super::arguments::{self, Generator};

pub struct Template(Vec<Part>);

enum Part {
    Text(String),
    Random(Generator),
    Group {
        repeat: Option<char>,
        alternatives: Vec<Vec<Part>>,
    },
    EndOfArgument,
    EndOfCommand,
}

impl Template {
    pub fn parse(text: &str) -> Self {
        let mut text = text.chars().peekable();
        let parts = parse_parts(&mut text, false);
        assert_eq!(text.collect::<String>(), "", "stray text in a template");
        Self(parts)
    }

    pub fn generate(&self, rng: &mut Rng) -> Vec<Command> {
        let mut output = Output::default();
        output.expand(&self.0, rng);
        output.end_command();
        output.commands
    }
}

fn parse_parts(text: &mut Peekable<Chars>, in_braces: bool) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(first) = text.next_if(|next| !"|}".contains(*next)) {
        parts.push(match first {
            ' ' => Part::EndOfArgument,
            ';' => Part::EndOfCommand,
            '{' => parse_group(text),
            _ => {
                let mut word = first.to_string();
                while let Some(next) = text.next_if(|next| !" ;{|}".contains(*next)) {
                    word.push(next);
                }
                let kind = arguments::named(&word).filter(|_| in_braces);
                kind.map_or(Part::Text(word), Part::Random)
            }
        });
    }
    parts
}

fn parse_group(text: &mut Peekable<Chars>) -> Part {
    let repeat = text.next_if(|next| "?+*#=".contains(*next));
    let mut alternatives = vec![parse_parts(text, true)];
    while text.next().expect("a closing brace") == '|' {
        alternatives.push(parse_parts(text, true));
    }
    Part::Group {
        repeat,
        alternatives,
    }
}

#[derive(Default)]
struct Output {
    commands: Vec<Command>,
    command: Command,
    argument: Option<Vec<u8>>,
    last_count: usize,
}

impl Output {
    fn expand(&mut self, parts: &[Part], rng: &mut Rng) {
        for part in parts {
            match part {
                Part::Text(text) => self.append(text.as_bytes()),
                Part::Random(generate) => self.append(&generate(rng)),
                Part::EndOfArgument => self.end_argument(),
                Part::EndOfCommand => self.end_command(),
                Part::Group {
                    repeat,
                    alternatives,
                } => {
                    for round in 0..self.rounds(*repeat, rng) {
                        if round > 0 {
                            self.end_argument();
                        }
                        self.expand(&alternatives[rng.usize(..alternatives.len())], rng);
                    }
                }
            }
        }
    }

    fn rounds(&mut self, repeat: Option<char>, rng: &mut Rng) -> usize {
        match repeat {
            Some('?') => rng.usize(0..=1),
            Some('+') => rng.usize(1..=4),
            Some('*') => {
                let most = [20, 150, 600][rng.usize(..3)];
                rng.usize(1..=most)
            }
            Some('#') => {
                self.last_count = rng.usize(1..=3);
                self.append(self.last_count.to_string().as_bytes());
                self.end_argument();
                self.last_count
            }
            Some(_) => self.last_count,
            None => 1,
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.argument.get_or_insert_default().extend(bytes);
    }

    fn end_argument(&mut self) {
        self.command.extend(self.argument.take());
    }

    fn end_command(&mut self) {
        self.end_argument();
        if !self.command.is_empty() {
            self.commands.push(take(&mut self.command));
        }
    }
}
