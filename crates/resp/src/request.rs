//! A command's arguments, borrowed or owned.

use std::ops::Range;

use minium_text::bulk;

use crate::reply::{write_bulk, write_header};

/// Where one argument lies within its request.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub(crate) start: u32,
    pub(crate) len: u32,
}

/// A command's name and arguments, borrowed from wherever they were read.
#[derive(Clone, Copy, Debug)]
pub struct Argv<'a> {
    bytes: &'a [u8],
    spans: &'a [Span],
    /// Whether `bytes` are exactly the command's RESP encoding.
    encoded: bool,
}

impl<'a> Argv<'a> {
    /// A request that the [`Parser`](crate::Parser) found in `bytes`.
    #[inline]
    pub fn parsed(bytes: &'a [u8], spans: &'a [Span]) -> Self {
        Self {
            bytes,
            spans,
            encoded: true,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| self.slice(*span))
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + DoubleEndedIterator + Clone {
        self.spans.iter().map(move |span| self.slice(*span))
    }

    /// At least the total length of the arguments.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    /// The arguments after the first `count`.
    pub fn skip(self, count: usize) -> Self {
        Self {
            spans: &self.spans[count..],
            encoded: false,
            ..self
        }
    }

    /// Appends the command as a RESP array.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        if self.encoded {
            bulk::append(out, self.bytes);
        } else {
            encode_command(out, self.iter());
        }
    }

    #[inline]
    fn slice(&self, span: Span) -> &'a [u8] {
        let start = span.start as usize;
        &self.bytes[start..start + span.len as usize]
    }
}

/// Appends a command as a RESP array.
#[inline]
pub fn encode_command(
    out: &mut Vec<u8>,
    arguments: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
) {
    let arguments = arguments.into_iter();
    write_header(out, b'*', arguments.len());
    for argument in arguments {
        write_bulk(out, argument.as_ref());
    }
}

/// A command that owns its bytes.
#[derive(Clone, Debug, Default)]
pub struct Request {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl Request {
    #[inline]
    pub fn push(&mut self, argument: &[u8]) {
        let offset = |len: usize| u32::try_from(len).expect("requests are under 4 GB");
        self.spans.push(Span {
            start: offset(self.bytes.len()),
            len: offset(argument.len()),
        });
        self.bytes.extend_from_slice(argument);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// The total length of the arguments.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn argv(&self) -> Argv<'_> {
        Argv {
            bytes: &self.bytes,
            spans: &self.spans,
            encoded: false,
        }
    }
}

impl<A: AsRef<[u8]>> Extend<A> for Request {
    fn extend<I: IntoIterator<Item = A>>(&mut self, arguments: I) {
        for argument in arguments {
            self.push(argument.as_ref());
        }
    }
}

impl<A: AsRef<[u8]>> FromIterator<A> for Request {
    fn from_iter<I: IntoIterator<Item = A>>(arguments: I) -> Self {
        let mut request = Self::default();
        request.extend(arguments);
        request
    }
}

impl From<Argv<'_>> for Request {
    #[inline]
    fn from(argv: Argv) -> Self {
        Self {
            bytes: argv.bytes.to_vec(),
            spans: argv.spans.to_vec(),
        }
    }
}

/// Copies of several commands in one buffer.
#[derive(Debug, Default)]
pub struct Requests {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

/// Where one command lies among [`Requests`].
#[derive(Clone, Debug)]
pub struct Place {
    bytes: Range<usize>,
    /// Counts the arguments of all the commands.
    pub arguments: Range<usize>,
    encoded: bool,
}

impl Requests {
    #[inline]
    pub fn push(&mut self, argv: Argv) -> Place {
        let (first_byte, first_span) = (self.bytes.len(), self.spans.len());
        self.bytes.extend_from_slice(argv.bytes);
        self.spans.extend_from_slice(argv.spans);
        Place {
            bytes: first_byte..self.bytes.len(),
            arguments: first_span..self.spans.len(),
            encoded: argv.encoded,
        }
    }

    #[inline]
    pub fn get(&self, place: &Place) -> Argv<'_> {
        Argv {
            bytes: &self.bytes[place.bytes.clone()],
            spans: &self.spans[place.arguments.clone()],
            encoded: place.encoded,
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }
}
