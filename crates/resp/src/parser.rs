//! Finds requests in a stream of bytes, without copying them.

use minium_text::parse_int;

use crate::{Request, Span, split_arguments};

/// The longest inline command, and the longest line that announces a length.
const MAX_LINE_BYTES: usize = 64 * 1024;
const MAX_ARGUMENTS: i64 = i32::MAX as i64;
const MAX_ARGUMENTS_BEFORE_AUTH: i64 = 10;
const MAX_BULK_BYTES_BEFORE_AUTH: usize = 16 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_bulk_bytes: usize,
    /// Until a client has logged in, it may send only what logging in needs.
    pub authenticated: bool,
}

impl Limits {
    /// For streams that a server wrote.
    pub const TRUSTED: Self = Self {
        max_bulk_bytes: u32::MAX as usize,
        authenticated: true,
    };
}

/// After one of these the stream cannot be followed any further.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("invalid multibulk length")]
    ArgumentCount,
    #[error("invalid bulk length")]
    BulkLength,
    #[error("unauthenticated multibulk length")]
    UnauthenticatedCount,
    #[error("unauthenticated bulk length")]
    UnauthenticatedLength,
    #[error("too big mbulk count string")]
    LongCountLine,
    #[error("too big bulk count string")]
    LongLengthLine,
    #[error("too big inline request")]
    LongInline,
    #[error("unbalanced quotes in request")]
    UnbalancedQuotes,
    #[error("expected '$', got '{}'", char::from(*.0))]
    ExpectedBulk(u8),
    #[error("invalid CRLF in request")]
    MissingLineEnd,
    #[error("invalid reply")]
    InvalidReply,
}

/// What the input starts with.
#[derive(Debug)]
pub enum Parsed {
    Incomplete,
    /// A request of this many bytes, whose spans were appended. An empty one has none.
    Array(usize),
    /// A typed line of this many bytes. A blank one has no arguments.
    Inline(usize, Box<Request>),
}

/// How far an incomplete request was read, so that no byte is parsed twice.
#[derive(Debug, Default)]
struct Progress {
    spans: Vec<Span>,
    offset: usize,
    remaining: usize,
}

/// The parser of one stream.
#[derive(Debug, Default)]
pub struct Parser {
    progress: Option<Box<Progress>>,
}

impl Parser {
    /// Reads the request at the start of `input`. After [`Parsed::Incomplete`], the next call's
    /// input must start with the same bytes, unless [`Self::reset`] came between.
    #[inline(always)]
    pub fn parse(
        &mut self,
        input: &[u8],
        limits: Limits,
        spans: &mut Vec<Span>,
    ) -> Result<Parsed, ProtocolError> {
        if let Some(progress) = self.progress.take() {
            return self.resume(progress, input, limits, spans);
        }
        match input.first() {
            None => return Ok(Parsed::Incomplete),
            Some(b'*') => {}
            Some(_) => return parse_inline(input),
        }

        let errors = (ProtocolError::ArgumentCount, ProtocolError::LongCountLine);
        let Some((count, mut offset)) = read_number(input, 0, errors)? else {
            return Ok(Parsed::Incomplete);
        };
        if count > MAX_ARGUMENTS {
            return Err(ProtocolError::ArgumentCount);
        }
        if count > MAX_ARGUMENTS_BEFORE_AUTH && !limits.authenticated {
            return Err(ProtocolError::UnauthenticatedCount);
        }

        let first_span = spans.len();
        let mut remaining = count.max(0) as usize;
        read_bulks(input, limits, &mut offset, &mut remaining, spans)?;
        if remaining == 0 {
            return Ok(Parsed::Array(offset));
        }
        let spans = spans.split_off(first_span);
        self.progress = Some(Box::new(Progress {
            spans,
            offset,
            remaining,
        }));
        Ok(Parsed::Incomplete)
    }

    /// The length that an incomplete request, which starts `input`, claims to reach at least.
    pub fn claimed_len(&self, input: &[u8]) -> Option<usize> {
        let offset = self.progress.as_ref()?.offset;
        input.get(offset)?;
        let errors = (ProtocolError::BulkLength, ProtocolError::LongLengthLine);
        let (len, start) = read_number(input, offset, errors).ok()??;
        (start + 2).checked_add(len.try_into().ok()?)
    }

    /// Forgets an incomplete request.
    #[inline]
    pub fn reset(&mut self) {
        self.progress = None;
    }

    #[cold]
    fn resume(
        &mut self,
        mut progress: Box<Progress>,
        input: &[u8],
        limits: Limits,
        spans: &mut Vec<Span>,
    ) -> Result<Parsed, ProtocolError> {
        let Progress {
            spans: found,
            offset,
            remaining,
        } = &mut *progress;
        read_bulks(input, limits, offset, remaining, found)?;
        if *remaining > 0 {
            self.progress = Some(progress);
            return Ok(Parsed::Incomplete);
        }
        spans.append(found);
        Ok(Parsed::Array(*offset))
    }
}

/// Reads the whole arguments that are there.
#[inline(always)]
fn read_bulks(
    input: &[u8],
    limits: Limits,
    offset: &mut usize,
    remaining: &mut usize,
    spans: &mut Vec<Span>,
) -> Result<(), ProtocolError> {
    let errors = (ProtocolError::BulkLength, ProtocolError::LongLengthLine);
    while *remaining > 0 {
        match input.get(*offset) {
            Some(b'$') => {}
            Some(other) => return Err(ProtocolError::ExpectedBulk(*other)),
            None => break,
        }
        let Some((len, start)) = read_number(input, *offset, errors)? else {
            break;
        };
        // A negative length becomes a huge one.
        let len = len as usize;
        if len > limits.max_bulk_bytes || start + len > u32::MAX as usize {
            return Err(ProtocolError::BulkLength);
        }
        if len > MAX_BULK_BYTES_BEFORE_AUTH && !limits.authenticated {
            return Err(ProtocolError::UnauthenticatedLength);
        }
        match input.get(start + len..start + len + 2) {
            Some(b"\r\n") => {}
            Some(_) => return Err(ProtocolError::MissingLineEnd),
            None => break,
        }
        spans.push(Span {
            start: start as u32,
            len: len as u32,
        });
        *offset = start + len + 2;
        *remaining -= 1;
    }
    Ok(())
}

/// Reads the number after the marker at `offset`, and gives the offset of the next line.
#[inline(always)]
fn read_number(
    input: &[u8],
    offset: usize,
    errors: (ProtocolError, ProtocolError),
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let digit = |byte: u8| i64::from(byte - b'0');
    match input[offset + 1..] {
        [ones @ b'0'..=b'9', b'\r', b'\n', ..] => Ok(Some((digit(ones), offset + 4))),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9', b'\r', b'\n', ..] => {
            Ok(Some((digit(tens) * 10 + digit(ones), offset + 5)))
        }
        _ => read_long_number(input, offset, errors),
    }
}

#[inline(never)]
fn read_long_number(
    input: &[u8],
    offset: usize,
    (invalid, too_long): (ProtocolError, ProtocolError),
) -> Result<Option<(i64, usize)>, ProtocolError> {
    let line = &input[offset + 1..];
    match memchr::memchr(b'\r', line).map(|end| line.split_at(end)) {
        Some((number, [_, b'\n', ..])) => Ok(Some((
            parse_int(number).ok_or(invalid)?,
            offset + number.len() + 3,
        ))),
        Some((_, [_, _, ..])) => Err(invalid),
        _ if line.len() >= MAX_LINE_BYTES => Err(too_long),
        _ => Ok(None),
    }
}

#[cold]
fn parse_inline(input: &[u8]) -> Result<Parsed, ProtocolError> {
    match memchr::memchr(b'\n', input) {
        Some(end) => {
            let arguments =
                split_arguments(&input[..end]).ok_or(ProtocolError::UnbalancedQuotes)?;
            Ok(Parsed::Inline(
                end + 1,
                Box::new(Request::from_iter(arguments)),
            ))
        }
        None if input.len() > MAX_LINE_BYTES => Err(ProtocolError::LongInline),
        None => Ok(Parsed::Incomplete),
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::{Argv, encode_command};

    proptest! {
        #[test]
        fn a_request_reads_the_same_however_it_is_cut(
            arguments in vec(vec(any::<u8>(), 0..120), 1..14),
            step in 1..40usize,
        ) {
            let mut wire = Vec::new();
            encode_command(&mut wire, &arguments);
            let (mut parser, mut spans) = (Parser::default(), Vec::new());
            for end in (0..wire.len()).step_by(step) {
                let parsed = parser.parse(&wire[..end], Limits::TRUSTED, &mut spans);
                prop_assert!(matches!(parsed, Ok(Parsed::Incomplete)));
                let claimed = parser.claimed_len(&wire[..end]);
                prop_assert!(claimed.is_none_or(|len| end < len && len <= wire.len()));
            }
            let parsed = parser.parse(&wire, Limits::TRUSTED, &mut spans);
            prop_assert!(matches!(parsed, Ok(Parsed::Array(len)) if len == wire.len()));
            prop_assert!(Argv::parsed(&wire, &spans).iter().eq(&arguments));
        }
    }
}
