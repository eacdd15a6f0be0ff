//! Replies as text.

use std::io::{self, ErrorKind, Write};
use std::process;

use minium_resp::Value;
use minium_text::parse_float;
use serde_json::{Value as Json, json};

/// What a shell reports for a program that `SIGPIPE` has ended.
const SIGPIPE_STATUS: i32 = 141;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Readable,
    /// Like `Readable`, but a string is lines of text.
    Report,
    Raw,
    Json,
}

/// The commands that reply with lines of text, which RESP2 cannot tell from a value.
const REPORTS: [&str; 8] = [
    "info",
    "lolwut",
    "client info",
    "client list",
    "latency doctor",
    "latency graph",
    "memory doctor",
    "memory malloc-stats",
];

impl Format {
    pub(crate) fn for_command(self, words: &[Vec<u8>]) -> Self {
        let is_named = |name: &&str| {
            let mut typed = words.iter();
            name.split(' ').all(|part| {
                typed
                    .next()
                    .is_some_and(|word| word.eq_ignore_ascii_case(part.as_bytes()))
            })
        };
        match self {
            Self::Readable if REPORTS.iter().any(is_named) => Self::Report,
            other => other,
        }
    }

    pub(crate) fn print(self, reply: &Value) -> io::Result<()> {
        let mut text = self.render(reply);
        text.push(b'\n');
        match io::stdout().write_all(&text) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => process::exit(SIGPIPE_STATUS),
            written => written,
        }
    }

    fn render(self, reply: &Value) -> Vec<u8> {
        match self {
            Self::Report if let Value::Bulk(text) = reply => report(text).into_bytes(),
            Self::Readable | Self::Report => readable(reply).into_bytes(),
            Self::Raw => raw(reply),
            Self::Json => to_json(reply).to_string().into_bytes(),
        }
    }
}

fn readable(reply: &Value) -> String {
    let text = || printable(reply.as_bytes().unwrap_or_default(), "");
    match reply {
        Value::Status(_) => text(),
        Value::Error(message) => format!("(error) {}", printable(message, "")),
        Value::Int(value) => format!("(integer) {value}"),
        Value::Double(_) => format!("(double) {}", text()),
        Value::BigNumber(_) => format!("(big number) {}", text()),
        Value::Boolean(value) => format!("({value})"),
        Value::Null | Value::NullBulk | Value::NullArray => "(nil)".into(),
        Value::Bulk(bytes) => format!("\"{}\"", printable(bytes, "\"\\")),
        Value::Verbatim(_) => report(reply.as_bytes().unwrap_or_default()),
        Value::Array(all) | Value::Push(all) => numbered(')', all.iter().map(readable)),
        Value::Set(all) => numbered('~', all.iter().map(readable)),
        Value::Map(pairs) => numbered(
            '#',
            pairs
                .iter()
                .map(|(key, value)| hang(&format!("{} => ", readable(key)), &readable(value))),
        ),
    }
}

fn report(text: &[u8]) -> String {
    let lines = text.trim_ascii_end().split(|&byte| byte == b'\n');
    let lines = lines.map(|line| printable(line.trim_ascii_end(), ""));
    lines.collect::<Vec<_>>().join("\n")
}

fn numbered(marker: char, items: impl ExactSizeIterator<Item = String>) -> String {
    if items.len() == 0 {
        return "(empty)".into();
    }
    let width = items.len().to_string().len();
    let lines = (1..)
        .zip(items)
        .map(|(number, item)| hang(&format!("{number:>width$}{marker} "), &item));
    lines.collect::<Vec<_>>().join("\n")
}

/// Puts `lead` before the first line, and indents the others to match.
fn hang(lead: &str, text: &str) -> String {
    format!(
        "{lead}{}",
        text.replace('\n', &format!("\n{}", " ".repeat(lead.chars().count())))
    )
}

/// UTF-8 stays readable. Anything that could steer the terminal is escaped, as is `also`.
fn printable(bytes: &[u8], also: &str) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() || also.contains(character) {
                text += &character
                    .encode_utf8(&mut [0; 4])
                    .as_bytes()
                    .escape_ascii()
                    .to_string();
            } else {
                text.push(character);
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

fn raw(reply: &Value) -> Vec<u8> {
    let lines =
        |all: &mut dyn Iterator<Item = &Value>| all.map(raw).collect::<Vec<_>>().join(&b'\n');
    match reply {
        Value::Error(message) => message.clone(),
        Value::Int(value) => value.to_string().into(),
        Value::Boolean(value) => value.to_string().into(),
        Value::Array(all) | Value::Set(all) | Value::Push(all) => lines(&mut all.iter()),
        Value::Map(pairs) => lines(&mut pairs.iter().flat_map(|(key, value)| [key, value])),
        _ => reply.as_bytes().unwrap_or_default().into(),
    }
}

/// JSON strings cannot hold other bytes than UTF-8, so those become `{"bytes": [..]}`.
fn to_json(reply: &Value) -> Json {
    let string =
        |bytes: &[u8]| str::from_utf8(bytes).map_or_else(|_| json!({ "bytes": bytes }), Json::from);
    match reply {
        Value::Error(message) => json!({ "error": string(message) }),
        Value::Int(value) => json!(value),
        Value::Boolean(value) => json!(value),
        Value::Double(text)
            if let Some(value) = parse_float(text).filter(|value| value.is_finite()) =>
        {
            json!(value)
        }
        Value::Array(all) | Value::Set(all) | Value::Push(all) => all.iter().map(to_json).collect(),
        Value::Map(pairs) => {
            let name = |key| match to_json(key) {
                Json::String(name) => name,
                other => other.to_string(),
            };
            pairs
                .iter()
                .map(|(key, value)| (name(key), to_json(value)))
                .collect()
        }
        _ => reply.as_bytes().map_or(Json::Null, string),
    }
}
