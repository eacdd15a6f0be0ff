//! As much of HTTP/1.1 as the console needs: requests without a body, and whole responses.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use data_encoding::BASE64;

const MAX_HEAD_BYTES: usize = 32 * 1024;
const MAX_HEADERS: usize = 100;

/// How long a browser may take to send a request, or to take in a response.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Trusted Types make the browser itself refuse to turn any string into markup or script.
const SAFETY_HEADERS: &str = "\
    Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'\r\n\
    Cross-Origin-Resource-Policy: same-origin\r\n\
    X-Content-Type-Options: nosniff\r\n\
    Referrer-Policy: no-referrer\r\n\
    Cache-Control: no-store\r\n";

pub(crate) const OK: &str = "200 OK";
pub(crate) const BAD_REQUEST: &str = "400 Bad Request";
pub(crate) const FORBIDDEN: &str = "403 Forbidden";
pub(crate) const UNAVAILABLE: &str = "503 Service Unavailable";

pub(crate) struct Request {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) query: String,
    headers: Vec<(String, String)>,
    is_legacy: bool,
}

impl Request {
    /// Reads the next request. `unread` keeps the bytes that came after it.
    pub(crate) fn read(stream: &mut impl Read, unread: &mut Vec<u8>) -> io::Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(request) = Self::parse(unread)? {
                return Ok(request);
            }
            if unread.len() >= MAX_HEAD_BYTES {
                return Err(invalid("the request is too long"));
            }
            if Instant::now() > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            let mut chunk = [0; 4096];
            match stream.read(&mut chunk)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                len => unread.extend_from_slice(&chunk[..len]),
            }
        }
    }

    fn parse(unread: &mut Vec<u8>) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(len) = head.parse(unread).map_err(invalid)? else {
            return Ok(None);
        };
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = head.headers.iter().map(|header| {
            let value = String::from_utf8_lossy(header.value);
            (header.name.to_ascii_lowercase(), value.into_owned())
        });
        let request = Self {
            method: head.method.unwrap_or_default().into(),
            path: path.into(),
            query: query.into(),
            headers: headers.collect(),
            is_legacy: head.version == Some(0),
        };
        unread.drain(..len);
        Ok(Some(request))
    }

    /// `name` is in lower case.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(other, _)| other == name)?;
        Some(value)
    }

    /// The user name and password of basic authentication.
    pub(crate) fn credentials(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let encoded = self.header("authorization")?.strip_prefix("Basic ")?;
        let pair = BASE64.decode(encoded.as_bytes()).ok()?;
        let colon = pair.iter().position(|&byte| byte == b':')?;
        Some((pair[..colon].to_vec(), pair[colon + 1..].to_vec()))
    }

    /// A body is never read, so it ends the connection before it can pass for a request.
    pub(crate) fn is_last(&self) -> bool {
        let wants_close = |value: &str| value.eq_ignore_ascii_case("close");
        self.is_legacy
            || self.header("connection").is_some_and(wants_close)
            || self.header("content-length").is_some()
            || self.header("transfer-encoding").is_some()
    }
}

fn invalid(reason: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason.to_string())
}

pub(crate) struct Response {
    status: &'static str,
    content_type: &'static str,
    extra_header: Option<&'static str>,
    body: Cow<'static, str>,
}

impl Response {
    pub(crate) fn ok(content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self {
            status: OK,
            content_type,
            extra_header: None,
            body: body.into(),
        }
    }

    /// One line of plain text.
    pub(crate) fn line(status: &'static str, text: impl std::fmt::Display) -> Self {
        Self {
            status,
            ..Self::ok("text/plain", format!("{text}\n"))
        }
    }

    pub(crate) fn with_header(mut self, header: &'static str) -> Self {
        self.extra_header = Some(header);
        self
    }

    pub(crate) fn send(&self, stream: &mut impl Write, with_body: bool) -> io::Result<()> {
        let mut message = format!(
            "HTTP/1.1 {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\n{SAFETY_HEADERS}",
            self.status,
            self.content_type,
            self.body.len(),
        );
        if let Some(header) = self.extra_header {
            write!(message, "{header}\r\n").map_err(io::Error::other)?;
        }
        message += "\r\n";
        if with_body {
            message += &self.body;
        }
        stream.write_all(message.as_bytes())?;
        stream.flush()
    }
}
