//! Any bytes as one printable word.

/// The word in double quotes, escaped so that an inline command or a config file reads it back.
pub fn quoted(word: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in word {
        match byte {
            0x07 => text.push_str("\\a"),
            0x08 => text.push_str("\\b"),
            b'\'' => text.push('\''),
            _ => text.extend(byte.escape_ascii().map(char::from)),
        }
    }
    text.push('"');
    text
}
