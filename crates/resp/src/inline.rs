//! Commands as people type them: words, with quotes and escapes.

/// Splits a line into arguments. `None` if a quote is unclosed or runs into the next word.
pub fn split_arguments(mut line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut arguments = Vec::new();
    loop {
        line = line.trim_ascii_start();
        if line.is_empty() {
            return Some(arguments);
        }
        let end = line.iter().position(|byte| b" \t\r\n\"'".contains(byte));
        let (word, rest) = line.split_at(end.unwrap_or(line.len()));
        let mut argument = word.to_vec();
        line = match rest {
            [quote @ (b'"' | b'\''), quoted @ ..] => unquote(*quote, quoted, &mut argument)?,
            _ => rest,
        };
        arguments.push(argument);
    }
}

/// Appends the text up to the closing quote, and returns what follows it.
fn unquote<'a>(quote: u8, mut text: &'a [u8], argument: &mut Vec<u8>) -> Option<&'a [u8]> {
    let hex = |digit: &u8| char::from(*digit).to_digit(16);
    loop {
        let (byte, rest) = match (quote, text) {
            (_, []) => return None,
            (b'"', [b'\\', b'x', high, low, rest @ ..])
                if let (Some(high), Some(low)) = (hex(high), hex(low)) =>
            {
                ((high * 16 + low) as u8, rest)
            }
            (b'"', [b'\\', escaped, rest @ ..]) => (unescape(*escaped), rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => {
                return rest
                    .first()
                    .is_none_or(u8::is_ascii_whitespace)
                    .then_some(rest);
            }
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        argument.push(byte);
        text = rest;
    }
}

fn unescape(letter: u8) -> u8 {
    match letter {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    }
}
