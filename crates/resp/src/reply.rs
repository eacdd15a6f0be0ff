//! Replies by meaning. Only this writer knows RESP2 from RESP3.

use minium_text::{NumberText, as_whole_number, bulk};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2 = 2,
    Resp3 = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Array,
    Set,
    /// Its length counts pairs.
    Map,
    Push,
}

/// Takes a reply as values instead of bytes, which is how scripts receive them.
///
/// Under RESP2 the writer has already flattened the reply, so a sink sees only what that
/// protocol can carry.
pub trait Sink {
    fn status(&mut self, text: &[u8]);
    fn error(&mut self, message: &[u8]);
    fn int(&mut self, value: i64);
    fn bulk(&mut self, bytes: &[u8]);
    fn null(&mut self);
    fn double(&mut self, value: f64);
    fn boolean(&mut self, value: bool);
    fn big_number(&mut self, digits: &[u8]);
    fn verbatim(&mut self, format: &[u8; 3], text: &[u8]);
    /// Starts an aggregate. It ends after `len` elements, or at [`Sink::end`] if there is no `len`.
    fn begin(&mut self, aggregate: Aggregate, len: Option<usize>);
    fn end(&mut self);
}

enum Target<'a> {
    Wire(&'a mut Vec<u8>),
    Sink(&'a mut dyn Sink),
}

/// Where a command writes its reply.
pub struct Reply<'a> {
    target: Target<'a>,
    protocol: Protocol,
}

/// An aggregate whose length is not known yet.
#[must_use = "an open aggregate must be closed"]
pub struct Deferred {
    aggregate: Aggregate,
    offset: usize,
}

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, protocol: Protocol) -> Self {
        Self {
            target: Target::Wire(out),
            protocol,
        }
    }

    #[inline]
    pub fn to_sink(sink: &'a mut dyn Sink, protocol: Protocol) -> Self {
        Self {
            target: Target::Sink(sink),
            protocol,
        }
    }

    #[inline]
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn set_protocol(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    /// The output buffer, for bytes that are already encoded. `None` if values go to a sink.
    #[inline]
    pub fn wire(&mut self) -> Option<&mut Vec<u8>> {
        match &mut self.target {
            Target::Wire(out) => Some(out),
            Target::Sink(_) => None,
        }
    }

    #[inline]
    pub fn ok(&mut self) {
        match &mut self.target {
            Target::Wire(out) => out.extend_from_slice(b"+OK\r\n"),
            Target::Sink(sink) => sink.status(b"OK"),
        }
    }

    #[inline]
    pub fn status(&mut self, text: impl AsRef<[u8]>) {
        match &mut self.target {
            Target::Wire(out) => write_line(out, b'+', text.as_ref()),
            Target::Sink(sink) => sink.status(text.as_ref()),
        }
    }

    /// `message` starts with its code, such as `ERR`.
    pub fn error(&mut self, message: impl AsRef<[u8]>) {
        match &mut self.target {
            Target::Wire(out) => write_line(out, b'-', message.as_ref()),
            Target::Sink(sink) => sink.error(message.as_ref()),
        }
    }

    #[inline]
    pub fn int(&mut self, value: i64) {
        match &mut self.target {
            Target::Wire(out) => match usize::try_from(value) {
                Ok(natural) => write_header(out, b':', natural),
                Err(_) => write_long_header(out, b':', value),
            },
            Target::Sink(sink) => sink.int(value),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.int(count as i64);
    }

    /// Yes or no as 1 or 0, in both protocols.
    #[inline]
    pub fn flag(&mut self, flag: bool) {
        self.int(flag.into());
    }

    #[inline]
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        match &mut self.target {
            Target::Wire(out) => write_bulk(out, bytes.as_ref()),
            Target::Sink(sink) => sink.bulk(bytes.as_ref()),
        }
    }

    #[inline]
    pub fn bulk_or_null(&mut self, bytes: Option<impl AsRef<[u8]>>) {
        match bytes {
            Some(bytes) => self.bulk(bytes),
            None => self.null(),
        }
    }

    /// An array of strings.
    #[inline]
    pub fn bulks(
        &mut self,
        all: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) {
        let all = all.into_iter();
        self.array(all.len());
        all.for_each(|bytes| self.bulk(bytes));
    }

    /// The absence of a string.
    #[inline]
    pub fn null(&mut self) {
        self.absent(b"$-1\r\n");
    }

    /// The absence of an array.
    #[inline]
    pub fn null_array(&mut self) {
        self.absent(b"*-1\r\n");
    }

    #[inline]
    pub fn double(&mut self, value: f64) {
        match (&mut self.target, self.protocol, as_whole_number(value)) {
            (Target::Sink(sink), Protocol::Resp3, _) => sink.double(value),
            (_, _, Some(whole)) => self.double_text(itoa::Buffer::new().format(whole).as_bytes()),
            (_, _, None) => self.double_text(&NumberText::float(value)),
        }
    }

    /// A number with more digits than a double keeps.
    #[inline]
    pub fn double_text(&mut self, text: &[u8]) {
        match (&mut self.target, self.protocol) {
            (_, Protocol::Resp2) => self.bulk(text),
            (Target::Wire(out), _) => write_line(out, b',', text),
            (Target::Sink(sink), _) => {
                sink.double(minium_text::parse_float(text).unwrap_or(f64::NAN))
            }
        }
    }

    pub fn boolean(&mut self, value: bool) {
        match (&mut self.target, self.protocol) {
            (_, Protocol::Resp2) => self.flag(value),
            (Target::Wire(out), _) => write_line(out, b'#', if value { b"t" } else { b"f" }),
            (Target::Sink(sink), _) => sink.boolean(value),
        }
    }

    pub fn big_number(&mut self, digits: &[u8]) {
        match (&mut self.target, self.protocol) {
            (_, Protocol::Resp2) => self.bulk(digits),
            (Target::Wire(out), _) => write_line(out, b'(', digits),
            (Target::Sink(sink), _) => sink.big_number(digits),
        }
    }

    /// Text meant for people, which clients print as it is.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim(b"txt", text.as_ref());
    }

    pub fn verbatim(&mut self, format: &[u8; 3], text: &[u8]) {
        match (&mut self.target, self.protocol) {
            (_, Protocol::Resp2) => self.bulk(text),
            (Target::Wire(out), _) => {
                write_header(out, b'=', text.len() + 4);
                for part in [&format[..], b":", text, b"\r\n"] {
                    out.extend_from_slice(part);
                }
            }
            (Target::Sink(sink), _) => sink.verbatim(format, text),
        }
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.aggregate(Aggregate::Array, len);
    }

    #[inline]
    pub fn set(&mut self, len: usize) {
        self.aggregate(Aggregate::Set, len);
    }

    #[inline]
    pub fn map(&mut self, pairs: usize) {
        self.aggregate(Aggregate::Map, pairs);
    }

    #[inline]
    pub fn push(&mut self, len: usize) {
        self.aggregate(Aggregate::Push, len);
    }

    /// Writes a map's key, so that its value can follow: `reply.field("length").count(3)`.
    #[inline]
    pub fn field(&mut self, name: &str) -> &mut Self {
        self.bulk(name);
        self
    }

    /// A list of pairs, which is flat in RESP2. Start each with [`Self::pair`].
    #[inline]
    pub fn pairs(&mut self, count: usize) {
        self.array(if self.protocol == Protocol::Resp2 {
            count * 2
        } else {
            count
        });
    }

    #[inline]
    pub fn pair(&mut self) {
        if self.protocol == Protocol::Resp3 {
            self.array(2);
        }
    }

    #[inline]
    pub fn aggregate(&mut self, aggregate: Aggregate, len: usize) {
        let (aggregate, len) = self.lower(aggregate, len);
        match &mut self.target {
            Target::Wire(out) => write_header(out, marker(aggregate), len),
            Target::Sink(sink) => sink.begin(aggregate, Some(len)),
        }
    }

    /// Starts an aggregate whose length [`Self::close`] will give.
    pub fn open(&mut self, aggregate: Aggregate) -> Deferred {
        let (lowered, _) = self.lower(aggregate, 0);
        let offset = match &mut self.target {
            Target::Wire(out) => out.len(),
            Target::Sink(sink) => {
                sink.begin(lowered, None);
                0
            }
        };
        Deferred { aggregate, offset }
    }

    pub fn close(&mut self, deferred: Deferred, len: usize) {
        let (aggregate, len) = self.lower(deferred.aggregate, len);
        match &mut self.target {
            Target::Wire(out) => {
                let end = out.len();
                write_header(out, marker(aggregate), len);
                let header_len = out.len() - end;
                out[deferred.offset..].rotate_right(header_len);
            }
            Target::Sink(sink) => sink.end(),
        }
    }

    #[inline]
    fn absent(&mut self, in_resp2: &[u8; 5]) {
        match (&mut self.target, self.protocol) {
            (Target::Wire(out), Protocol::Resp2) => out.extend_from_slice(in_resp2),
            (Target::Wire(out), Protocol::Resp3) => out.extend_from_slice(b"_\r\n"),
            (Target::Sink(sink), _) => sink.null(),
        }
    }

    #[inline]
    fn lower(&self, aggregate: Aggregate, len: usize) -> (Aggregate, usize) {
        match (self.protocol, aggregate) {
            (Protocol::Resp3, _) => (aggregate, len),
            (Protocol::Resp2, Aggregate::Map) => (Aggregate::Array, len * 2),
            (Protocol::Resp2, _) => (Aggregate::Array, len),
        }
    }
}

#[inline]
fn marker(aggregate: Aggregate) -> u8 {
    match aggregate {
        Aggregate::Array => b'*',
        Aggregate::Set => b'~',
        Aggregate::Map => b'%',
        Aggregate::Push => b'>',
    }
}

#[inline]
pub(crate) fn write_header(out: &mut Vec<u8>, marker: u8, number: usize) {
    let digit = |value: usize| b'0' + value as u8;
    match number {
        0..10 => out.extend_from_slice(&[marker, digit(number), b'\r', b'\n']),
        10..100 => {
            out.extend_from_slice(&[marker, digit(number / 10), digit(number % 10), b'\r', b'\n']);
        }
        _ => write_long_header(out, marker, number as i64),
    }
}

fn write_long_header(out: &mut Vec<u8>, marker: u8, number: i64) {
    write_short(
        out,
        &[marker],
        itoa::Buffer::new().format(number).as_bytes(),
    );
}

#[inline]
pub(crate) fn write_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    let len = bytes.len() as u8;
    match bytes.len() {
        0..10 => write_short(out, &[b'$', b'0' + len, b'\r', b'\n'], bytes),
        10..=SHORT_BYTES => write_short(
            out,
            &[b'$', b'0' + len / 10, b'0' + len % 10, b'\r', b'\n'],
            bytes,
        ),
        _ => write_long_bulk(out, bytes),
    }
}

fn write_long_bulk(out: &mut Vec<u8>, bytes: &[u8]) {
    // One reservation, so the two bytes after a huge value do not double the buffer.
    out.reserve(bytes.len() + 64);
    write_header(out, b'$', bytes.len());
    bulk::append(out, bytes);
    out.extend_from_slice(b"\r\n");
}

const SHORT_BYTES: usize = 32;

/// Appends `head`, at most [`SHORT_BYTES`] of `body`, and a line end. Every copy has a fixed size
/// and so is one instruction; a call to `memcpy` would be most of the cost of a long array.
#[inline(always)]
fn write_short<const HEAD: usize>(out: &mut Vec<u8>, head: &[u8; HEAD], body: &[u8]) {
    fn copy_both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    const ROOM: usize = SHORT_BYTES + 16;

    let start = out.len();
    out.extend_from_slice(&[0; ROOM]);
    let (to_head, to) = out[start..][..ROOM].split_at_mut(HEAD);
    to_head.copy_from_slice(head);
    match body.len() {
        16.. => copy_both_ends::<16>(to, body),
        8.. => copy_both_ends::<8>(to, body),
        4.. => copy_both_ends::<4>(to, body),
        2.. => copy_both_ends::<2>(to, body),
        1 => to[0] = body[0],
        0 => {}
    }
    to[body.len()..][..2].copy_from_slice(b"\r\n");
    out.truncate(start + HEAD + body.len() + 2);
}

/// Line breaks become spaces, so that text from a client cannot forge a second reply.
fn write_line(out: &mut Vec<u8>, marker: u8, text: &[u8]) {
    out.push(marker);
    out.extend(text.iter().map(|&byte| {
        if matches!(byte, b'\r' | b'\n') {
            b' '
        } else {
            byte
        }
    }));
    out.extend_from_slice(b"\r\n");
}
