//! Glob patterns: `*`, `?`, `[a-z]`, `[^a]` and backslash escapes.

/// Whether the whole of `text` matches, in at most `pattern.len() * text.len()` steps.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    let (mut pattern, mut text) = (pattern, text);
    // Only the latest star is ever retried: it can absorb whatever an earlier one could.
    let mut retry = None;
    loop {
        if let [b'*', rest @ ..] = pattern {
            if rest.is_empty() {
                return true;
            }
            pattern = rest;
            retry = Some((pattern, text));
            continue;
        }
        let [byte, rest_of_text @ ..] = text else {
            return pattern.is_empty();
        };
        if let Some(rest) = consume(pattern, *byte) {
            (pattern, text) = (rest, rest_of_text);
        } else if let Some((after_star, [_, later @ ..])) = retry {
            (pattern, text) = (after_star, later);
            retry = Some((pattern, text));
        } else {
            return false;
        }
    }
}

/// The bytes that every match starts with.
pub fn literal_prefix(pattern: &[u8]) -> &[u8] {
    let special = pattern.iter().position(|byte| b"*?[\\".contains(byte));
    &pattern[..special.unwrap_or(pattern.len())]
}

/// The rest of the pattern, if its first element accepts `byte`.
fn consume(pattern: &[u8], byte: u8) -> Option<&[u8]> {
    let (accepted, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = search_class(class, byte);
            (!found, rest)
        }
        [b'[', class @ ..] => search_class(class, byte),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (*literal == byte, rest),
    };
    accepted.then_some(rest)
}

/// Whether the class holds `byte`, and what follows it. An unclosed class runs to the end.
fn search_class(mut class: &[u8], byte: u8) -> (bool, &[u8]) {
    let mut found = false;
    loop {
        let (low, high, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (literal, literal, rest),
            [from, b'-', to, rest @ ..] => (from.min(to), from.max(to), rest),
            [literal, rest @ ..] => (literal, literal, rest),
        };
        found |= (*low..=*high).contains(&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_element_matches_what_it_should() {
        for (pattern, text, expected) in [
            ("h?llo", "hello", true),
            ("h*o*", "hello", true),
            ("h*l", "hello", false),
            ("h[a-f]llo", "hello", true),
            ("h[^e]llo", "hello", false),
            ("h[f-a", "he", true),
            (r"h\*", "h*", true),
            (r"h\*", "he", false),
        ] {
            assert_eq!(
                matches(pattern.as_bytes(), text.as_bytes()),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn many_stars_finish() {
        let pattern = "a*".repeat(200) + "b";
        assert!(!matches(pattern.as_bytes(), &[b'a'; 1000]));
    }
}
