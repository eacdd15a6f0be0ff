//! Counts and checks replies without building them, so that the client stays cheap.

use std::io::{ErrorKind, Read, Write};

use anyhow::{Result, bail};
use minium_testkit::Client;

/// Sends a batch of `commands`, and checks their replies.
pub fn exchange(client: &Client, batch: &[u8], commands: u64) -> Result<()> {
    let (mut replies, mut buffer) = (Replies::default(), [0; 16 << 10]);
    client.stream().write_all(batch)?;
    while replies.count < commands {
        match client.stream().read(&mut buffer) {
            Ok(0) => bail!("the server closed the connection"),
            // The kernel interrupts this thread when it tears down an earlier generator's ring.
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            len => replies.feed(&buffer[..len?])?,
        }
    }
    Ok(())
}

#[derive(Default)]
pub struct Replies {
    /// Whole replies seen.
    pub count: u64,
    /// Strings and numbers seen, at any depth. Nulls are not counted.
    pub values: u64,
    /// The elements that the current reply still lacks.
    missing: usize,
    /// The bytes of the current string that have yet to come.
    skip: usize,
    /// The start of a line whose end has yet to come.
    line: Vec<u8>,
}

impl Replies {
    pub fn is_between_replies(&self) -> bool {
        self.missing == 0 && self.line.is_empty()
    }

    /// Fails on an error reply, also a nested one.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            if self.skip > 0 {
                let Some(rest) = bytes.get(self.skip..) else {
                    self.skip -= bytes.len();
                    return Ok(());
                };
                (bytes, self.skip) = (rest, 0);
                self.end_element();
            }
            let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else {
                self.line.extend_from_slice(bytes);
                return Ok(());
            };
            if self.line.is_empty() {
                self.take_line(&bytes[..end])?;
            } else {
                let line = [&std::mem::take(&mut self.line), &bytes[..end]].concat();
                self.take_line(&line)?;
            }
            bytes = &bytes[end + 1..];
        }
    }

    fn take_line(&mut self, line: &[u8]) -> Result<()> {
        let number = |digits: &[u8]| {
            digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + usize::from(digit & 15))
        };
        self.missing = self.missing.max(1);
        match line {
            [b'$' | b'*', b'-', ..] | [b'_', ..] => {}
            [b'$' | b'=', digits @ .., b'\r'] => {
                self.values += 1;
                self.skip = number(digits) + 2;
                return Ok(());
            }
            [b'+' | b':' | b',' | b'#' | b'(', ..] => self.values += 1,
            [b'*' | b'~' | b'>', digits @ .., b'\r'] => self.missing += number(digits),
            [b'%', digits @ .., b'\r'] => self.missing += 2 * number(digits),
            _ => bail!("{}", line.trim_ascii().escape_ascii()),
        }
        self.end_element();
        Ok(())
    }

    fn end_element(&mut self) {
        self.missing -= 1;
        self.count += u64::from(self.missing == 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_are_counted_however_they_are_cut() {
        let bytes = b"+OK\r\n*3\r\n$4\r\n-a\r\n\r\n$-1\r\n%1\r\n:1\r\n*0\r\n_\r\n$0\r\n\r\n";
        for size in 1..=bytes.len() {
            let mut replies = Replies::default();
            bytes
                .chunks(size)
                .for_each(|part| replies.feed(part).unwrap());
            assert_eq!((replies.count, replies.values), (4, 4));
            assert!(replies.is_between_replies());
        }
    }

    #[test]
    fn an_error_inside_a_reply_fails() {
        let error = Replies::default()
            .feed(b"*2\r\n:1\r\n-ERR no\r\n")
            .unwrap_err();
        assert_eq!(error.to_string(), "-ERR no");
    }
}
