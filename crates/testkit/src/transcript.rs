//! Replies as short text, for writing expectations.

use minium_resp::Value;

/// A reply on one line: `OK`, `2`, `nil`, `""`, `ERR syntax error`, `[a, b]`, `{field: value}`,
/// `true`, and `>[message, news, hi]` for a push. Compare [`Value`]s where the wire type matters.
pub fn show(value: &Value) -> String {
    let list = |all: &[Value]| all.iter().map(show).collect::<Vec<_>>().join(", ");
    match value {
        Value::Int(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Error(message) => show_bytes(message),
        Value::Array(all) | Value::Set(all) => format!("[{}]", list(all)),
        Value::Push(all) => format!(">[{}]", list(all)),
        Value::Map(pairs) => {
            let pair = |(key, value): &(Value, Value)| format!("{}: {}", show(key), show(value));
            let pairs: Vec<_> = pairs.iter().map(pair).collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.as_bytes().map_or("nil".to_owned(), show_bytes),
    }
}

/// Printable text as it is, anything else with escapes such as `\n` and `\xff`.
pub fn show_bytes(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok("") => "\"\"".to_owned(),
        Ok(text) if !text.contains(char::is_control) => text.to_owned(),
        _ => bytes.escape_ascii().to_string(),
    }
}

/// Whether the text is as expected, where each `...` in the expectation stands for any text.
pub(crate) fn matches(text: &str, expected: &str) -> bool {
    let Some((start, later)) = expected.split_once("...") else {
        return text == expected;
    };
    text.strip_prefix(start).is_some_and(|rest| {
        let mut starts = (0..=rest.len()).filter_map(|skipped| rest.get(skipped..));
        starts.any(|rest| matches(rest, later))
    })
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn only_an_ellipsis_matches_other_text() {
        assert!(matches("ERR no", "ERR ..."));
        assert!(matches("[a, 17, b]", "[a, ..., b]"));
        assert!(!matches("[a, 17, c]", "[a, ..., b]"));
        assert!(!matches("ERR no", "ERR"));
    }
}
