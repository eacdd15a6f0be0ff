//! Several requests parsed ahead, so that their cache misses overlap.

use std::ops::Range;

use minium_keyspace::{Db, Key, Keyspace};
use minium_resp::{Argv, Limits, Parsed, Parser, ProtocolError, Request, Span};

use crate::executor::Invocation;
use crate::table::{Command, TABLE};

const MAX_REQUESTS: usize = 64;
/// More keys than this would evict one another from the first-level cache.
const MAX_PREFETCHED_KEYS: usize = 128;
/// How far the loading of entries runs ahead of the commands.
const LOOKAHEAD_KEYS: usize = 10;
/// Buffers that one huge request grew past this many arguments are given back.
const KEPT_ARGUMENTS: usize = 16 * 1024;

struct Pending {
    bytes: Range<usize>,
    /// Indexes of `spans` and `hashes`.
    arguments: Range<usize>,
    /// Indexes of `shards`.
    keys: Range<usize>,
    /// The length of `key_hashes` with this request's keys.
    hashed_keys: usize,
    command: Option<&'static Command>,
}

/// Scratch space, which a worker reuses for all its sessions.
#[derive(Default)]
pub(crate) struct Batch {
    requests: Vec<Pending>,
    spans: Vec<Span>,
    hashes: Vec<u64>,
    shards: Vec<u16>,
    /// The hashes of the keys in order, without immediate repeats.
    key_hashes: Vec<u64>,
    /// How many of those have had their entries prefetched.
    prefetched_keys: usize,
    /// The requests that name a member, each with its key's hash.
    probes: Vec<(usize, u64)>,
    /// A typed command, which is a batch of its own.
    inline: Option<Box<Request>>,
}

impl Batch {
    /// Parses requests from `input`, and starts loading their table slots. An error is reported
    /// only when it comes first.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        input: &[u8],
        parser: &mut Parser,
        limits: Limits,
        (keyspace, db): (&Keyspace, Db),
    ) -> Result<(), ProtocolError> {
        self.clear();
        let mut start = 0;
        while self.requests.len() < MAX_REQUESTS && self.key_hashes.len() < MAX_PREFETCHED_KEYS {
            let first_span = self.spans.len();
            match parser.parse(&input[start..], limits, &mut self.spans) {
                Ok(Parsed::Array(len)) => {
                    let known_keys = self.key_hashes.len();
                    self.add(input, start..start + len, first_span);
                    for &hash in self
                        .key_hashes
                        .iter()
                        .take(MAX_PREFETCHED_KEYS)
                        .skip(known_keys)
                    {
                        keyspace.prefetch_slots(db, Key::with_hash(&[], hash));
                    }
                    start += len;
                }
                Ok(Parsed::Inline(len, request)) if start == 0 => {
                    self.inline = Some(request);
                    self.add(input, 0..len, 0);
                    break;
                }
                Err(error) if start == 0 => return Err(error),
                _ => break,
            }
        }
        Ok(())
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
    #[inline]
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

    /// Starts loading the entries of the requests from `index` on, a few ahead of their use, so
    /// that memory works while commands run. Call it before each request.
    #[inline]
    pub(crate) fn prefetch(&mut self, input: &[u8], index: usize, (keyspace, db): (&Keyspace, Db)) {
        // Looking into a collection needs its entry, so that cannot be spread out.
        let horizon = if self.probes.is_empty() {
            self.requests[index].hashed_keys + LOOKAHEAD_KEYS
        } else {
            usize::MAX
        };
        let horizon = horizon.min(self.key_hashes.len()).min(MAX_PREFETCHED_KEYS);
        // A lone request has nothing to overlap with.
        if self.shards.len() < 2 {
            return;
        }
        while self.prefetched_keys < horizon {
            keyspace.prefetch_entry(
                db,
                Key::with_hash(&[], self.key_hashes[self.prefetched_keys]),
            );
            self.prefetched_keys += 1;
        }
        if !self.probes.is_empty() {
            self.prefetch_members(input, keyspace, db);
        }
    }

    fn prefetch_members(&mut self, input: &[u8], keyspace: &Keyspace, db: Db) {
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

    #[inline]
    fn add(&mut self, input: &[u8], bytes: Range<usize>, first_span: usize) {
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
                if self.key_hashes.last() != Some(&key.hash()) {
                    self.key_hashes.push(key.hash());
                }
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
            hashed_keys: self.key_hashes.len(),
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
        self.key_hashes.clear();
        self.prefetched_keys = 0;
        self.probes.clear();
        self.inline = None;
    }
}
