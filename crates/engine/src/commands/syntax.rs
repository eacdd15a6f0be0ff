//! A command's line of syntax as the tree of `COMMAND DOCS`, from which clients make their hints.

use minium_resp::Reply;

#[derive(Clone, PartialEq)]
enum Shape {
    Keyword(&'static str),
    Value(&'static str),
    Block(Vec<Argument>),
    OneOf(Vec<Argument>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Argument {
    shape: Shape,
    optional: bool,
    multiple: bool,
}

const BAR: Argument = Argument::new(Shape::Keyword("|"));

pub(super) fn parse(syntax: &'static str) -> Vec<Argument> {
    let marks = ['[', ']', '|', ' '];
    let mut words = syntax
        .split_inclusive(marks)
        .flat_map(|piece| {
            let (word, mark) = piece.split_at(piece.trim_end_matches(marks).len());
            [word, mark.trim()]
        })
        .filter(|word| !word.is_empty());
    parse_group(&mut words).0
}

/// Reads up to the closing bracket. Also says whether the group repeats.
fn parse_group(words: &mut dyn Iterator<Item = &'static str>) -> (Vec<Argument>, bool) {
    let (mut all, mut repeats) = (Vec::new(), false);
    while let Some(word) = words.next() {
        match word {
            "]" => break,
            "..." => repeats = true,
            "[" => {
                let (inner, multiple) = parse_group(words);
                // `key [key ...]` is one argument, given once or more.
                let is_required = multiple && all.ends_with(&inner);
                if is_required {
                    all.truncate(all.len() - inner.len());
                }
                let mut group = Argument::block(inner);
                group.optional |= !is_required;
                group.multiple |= multiple;
                all.push(group);
            }
            _ if word.contains(char::is_lowercase) => all.push(Argument::new(Shape::Value(word))),
            _ => all.push(Argument::new(Shape::Keyword(word))),
        }
    }
    while let Some(bar) = all.iter().position(|argument| *argument == BAR) {
        fold_choice(&mut all, bar);
    }
    (all, repeats)
}

/// Each alternative is a word, or a keyword with its values: `LEFT|RIGHT timeout` and
/// `EX seconds|PX milliseconds` differ in whether an earlier alternative has values.
fn fold_choice(all: &mut Vec<Argument>, bar: usize) {
    let start = all[..bar]
        .iter()
        .rposition(|argument| !argument.is_value())
        .filter(|&at| matches!(all[at].shape, Shape::Keyword(_)))
        .unwrap_or(bar - 1);
    let mut choices = vec![all[start..bar].to_vec()];
    let mut end = bar;
    while all.get(end) == Some(&BAR) {
        let rest = &all[end + 1..];
        let mut len = 1 + rest[1..].iter().take_while(|next| next.is_value()).count();
        if rest.get(len) != Some(&BAR) && choices.iter().all(|choice| choice.len() == 1) {
            len = 1;
        }
        choices.push(rest[..len].to_vec());
        end += 1 + len;
    }
    let choice = Shape::OneOf(choices.into_iter().map(Argument::block).collect());
    all.splice(start..end, [Argument::new(choice)]);
}

pub(super) fn describe(arguments: &[Argument], reply: &mut Reply) {
    reply.array(arguments.len());
    for argument in arguments {
        let flags = [
            ("optional", argument.optional),
            ("multiple", argument.multiple),
        ];
        let flags: Vec<_> = flags.iter().filter(|(_, set)| *set).collect();
        reply.map(3 + usize::from(!flags.is_empty()));
        reply.field("name").bulk(argument.name().to_lowercase());
        reply.field("type").bulk(match argument.shape {
            Shape::Keyword(_) => "pure-token",
            Shape::Value("key") => "key",
            Shape::Value(_) => "string",
            Shape::Block(_) => "block",
            Shape::OneOf(_) => "oneof",
        });
        if !flags.is_empty() {
            reply.field("flags").set(flags.len());
            flags.iter().for_each(|(flag, _)| reply.status(flag));
        }
        match &argument.shape {
            Shape::Keyword(word) => reply.field("token").bulk(word),
            Shape::Value(word) => reply.field("display_text").bulk(word),
            Shape::Block(inner) | Shape::OneOf(inner) => describe(inner, reply.field("arguments")),
        }
    }
}

impl Argument {
    const fn new(shape: Shape) -> Self {
        Self {
            shape,
            optional: false,
            multiple: false,
        }
    }

    fn block(mut parts: Vec<Self>) -> Self {
        match parts.len() {
            1 => parts.remove(0),
            _ => Self::new(Shape::Block(parts)),
        }
    }

    fn is_value(&self) -> bool {
        matches!(self.shape, Shape::Value(_)) && !self.optional
    }

    fn name(&self) -> &'static str {
        match &self.shape {
            Shape::Keyword(word) | Shape::Value(word) => word,
            Shape::Block(inner) | Shape::OneOf(inner) => inner.first().map_or("", Self::name),
        }
    }
}
