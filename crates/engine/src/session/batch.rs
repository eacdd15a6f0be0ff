//! Several requests parsed ahead, so that their cache misses overlap.

use std::ops::Range;

use minium_keyspace::{Db, Key, Keyspace, Prefetcher};
use minium_resp::{Argv, Limits, Parsed, Parser, ProtocolError, Request, Span};

use crate::executor::Invocation;
use crate::table::{Command, TABLE};

const MAX_REQUESTS: usize = 64;
/// More keys than this would evict one another from the first-level cache.
const MAX_PREFETCHED_KEYS: usize = 128;
/// A longer input has requests enough of its own to overlap.
const MAX_FORESEEN_BYTES: usize = 512;
/// Buffers that one huge request grew past this many arguments are given back.
const KEPT_ARGUMENTS: usize = 16 * 1024;

struct Pending {
    bytes: Range<usize>,
    /// Indexes of `spans` and `hashes`.
    arguments: Range<usize>,
    /// Indexes of `shards`.
    keys: Range<usize>,
    command: Option<&'static Command>,
}

/// Scratch space, which a worker reuses for all its sessions.
#[derive(Default)]
pub(crate) struct Batch {
    requests: Vec<Pending>,
    spans: Vec<Span>,
    hashes: Vec<u64>,
    shards: Vec<u16>,
    prefetcher: Prefetcher,
    /// The requests that name a member, each with its key's hash.
    probes: Vec<(usize, u64)>,
    /// A typed command, which is a batch of its own.
    inline: Option<Box<Request>>,
}

impl Batch {
    /// Parses requests from `input`, and starts loading their data. An error is reported
    /// only when it comes first.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        input: &[u8],
        parser: &mut Parser,
        limits: Limits,
        place: (&Keyspace, Db),
    ) -> Result<(), ProtocolError> {
        self.clear();
        let mut start = 0;
        while self.requests.len() < MAX_REQUESTS
            && self.prefetcher.key_count() < MAX_PREFETCHED_KEYS
        {
            let first_span = self.spans.len();
            match parser.parse(&input[start..], limits, &mut self.spans) {
                Ok(Parsed::Array(len)) => {
                    self.add(input, start..start + len, first_span, place);
                    start += len;
                }
                Ok(Parsed::Inline(len, request)) if start == 0 => {
                    self.inline = Some(request);
                    self.add(input, 0..len, 0, place);
                    break;
                }
                Err(error) if start == 0 => return Err(error),
                _ => break,
            }
        }
        self.prefetcher.finish(place);
        if self.probes.len() > 1 {
            self.prefetch_members(input, place);
        }
        Ok(())
    }

    /// Starts loading the keys of the first request in each of several connections' inputs.
    pub(crate) fn foresee<'a>(
        &mut self,
        inputs: impl Iterator<Item = &'a [u8]>,
        place: (&Keyspace, Db),
    ) {
        self.clear();
        let is_short = |input: &&[u8]| input.len() <= MAX_FORESEEN_BYTES && input.starts_with(b"*");
        for input in inputs.take(MAX_REQUESTS).filter(is_short) {
            let first_span = self.spans.len();
            let parsed = Parser::default().parse(input, Limits::TRUSTED, &mut self.spans);
            if let Ok(Parsed::Array(len)) = parsed {
                self.add(input, 0..len, first_span, place);
            }
        }
        self.prefetcher.finish(place);
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.requests.len()
    }

    /// Whether the batch is a line of an HTTP request, which would otherwise run as a command.
    #[inline]
    pub(super) fn is_http(&self) -> bool {
        let Some(line) = &self.inline else {
            return false;
        };
        let word = |index| line.argv().get(index).unwrap_or_default();
        let is_request_line = word(1).starts_with(b"/") && word(2).starts_with(b"HTTP/");
        is_request_line
            || word(0).eq_ignore_ascii_case(b"post")
            || word(0).to_ascii_lowercase().starts_with(b"host:")
    }

    /// A request, and the offset in `input` at which it ends.
    #[inline(always)]
    pub(crate) fn get<'a>(&'a self, input: &'a [u8], index: usize) -> (Invocation<'a>, usize) {
        let request = &self.requests[index];
        let invocation = Invocation {
            command: request.command,
            argv: match &self.inline {
                Some(inline) => inline.argv(),
                None => Argv::parsed(
                    &input[request.bytes.clone()],
                    &self.spans[request.arguments.clone()],
                ),
            },
            hashes: &self.hashes[request.arguments.clone()],
            shards: &self.shards[request.keys.clone()],
        };
        (invocation, request.bytes.end)
    }

    fn prefetch_members(&mut self, input: &[u8], (keyspace, db): (&Keyspace, Db)) {
        let mut probes = std::mem::take(&mut self.probes);
        let mut step = 0;
        while !probes.is_empty() {
            probes.retain(|&(index, hash)| {
                let (Invocation { command, argv, .. }, _) = self.get(input, index);
                let member = command.and_then(|command| argv.get(command.spec.member?));
                member.is_some_and(|member| {
                    keyspace.prefetch_member(db, Key::with_hash(&[], hash), member, step)
                })
            });
            step += 1;
        }
        self.probes = probes;
    }

    #[inline(always)]
    fn add(
        &mut self,
        input: &[u8],
        bytes: Range<usize>,
        first_span: usize,
        place: (&Keyspace, Db),
    ) {
        let argv = match &self.inline {
            Some(inline) => inline.argv(),
            None => Argv::parsed(&input[bytes.clone()], &self.spans[first_span..]),
        };
        let arguments = first_span..first_span + argv.len();
        self.hashes.resize(arguments.end, 0);

        let first_key = self.shards.len();
        let command = TABLE.find(argv);
        if let Some(command) = command {
            let mut first_hash = None;
            command.spec.for_each_key(argv, |position, _| {
                let key = Key::new(argv.get(position).unwrap_or_default());
                self.hashes[first_span + position] = key.hash();
                first_hash.get_or_insert(key.hash());
                self.prefetcher.add(key, place);
                self.shards.push(key.shard() as u16);
            });
            if command.spec.member.is_some()
                && let Some(hash) = first_hash
            {
                self.probes.push((self.requests.len(), hash));
            }
        }
        self.requests.push(Pending {
            bytes,
            arguments,
            keys: first_key..self.shards.len(),
            command,
        });
    }

    #[inline]
    fn clear(&mut self) {
        if self.spans.capacity() > KEPT_ARGUMENTS {
            *self = Self::default();
        }
        self.requests.clear();
        self.spans.clear();
        self.hashes.clear();
        self.shards.clear();
        self.prefetcher.clear();
        self.probes.clear();
        self.inline = None;
    }
}
