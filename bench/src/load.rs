//! The load generator: one thread, on the same event loop as the null server.

use std::io::{BufReader, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use minium_net::{ConnectionId, Driver, DriverKind, Event, Stream, TlsClient, drivers};
use minium_resp::Value;
use minium_testkit::PATIENCE;

use crate::replies::Replies;
use crate::workload::Script;

const POLL_TIMEOUT: Duration = Duration::from_millis(10);

/// Opens connections to a port on loopback, and exchanges `greeting` on each unless it is empty.
pub fn connect(
    port: u16,
    tls: Option<&TlsClient>,
    count: usize,
    greeting: &[u8],
) -> Result<Vec<Stream>> {
    let open = |_| {
        let mut stream = Stream::connect("127.0.0.1", port, tls, PATIENCE)?;
        if !greeting.is_empty() {
            stream.write_all(greeting)?;
            if let Value::Error(message) = Value::read(&mut BufReader::new(&mut stream))? {
                bail!("-{}", message.escape_ascii());
            }
        }
        Ok(stream)
    };
    (0..count).map(open).collect()
}

/// Connections that receive what the others send: subscribers, or consumers of a queue.
/// Senders wait until all that they have sent has arrived.
#[derive(Default)]
pub struct Audience {
    pub streams: Vec<Stream>,
    /// Sent at the start, and after each delivery.
    pub request: &'static [u8],
    pub deliveries_per_command: u64,
}

/// What one round did.
#[derive(Default)]
pub struct Round {
    pub commands: u64,
    pub values: u64,
    pub reply_bytes: u64,
    pub elapsed: Duration,
    /// The time that each batch took, in order of length.
    pub latencies: Vec<Duration>,
}

impl Round {
    pub fn latency(&self, quantile: f64) -> Duration {
        self.latencies[((self.latencies.len() - 1) as f64 * quantile) as usize]
    }

    pub fn nanoseconds_each(&self, time: Duration) -> f64 {
        time.as_nanos() as f64 / self.commands as f64
    }
}

struct Connection {
    replies: Replies,
    sent_at: Instant,
}

/// A run of whole replies that has been checked. Most workloads get the same one again and again,
/// and comparing is much cheaper than parsing.
#[derive(Default)]
struct Checked {
    bytes: Vec<u8>,
    count: u64,
    values: u64,
}

pub struct Generator {
    driver: Box<dyn Driver>,
    /// The senders, then the audience.
    connections: Vec<Connection>,
    senders: usize,
    audience: Audience,
    next_batch: usize,
    checked: Checked,
    output: Vec<u8>,
}

impl Generator {
    pub fn new(senders: Vec<Stream>) -> Result<Self> {
        Self::with_audience(senders, Audience::default())
    }

    pub fn with_audience(mut streams: Vec<Stream>, mut audience: Audience) -> Result<Self> {
        let senders = streams.len();
        streams.append(&mut audience.streams);
        let connections: Vec<_> = streams
            .iter()
            .map(|_| Connection {
                replies: Replies::default(),
                sent_at: Instant::now(),
            })
            .collect();

        let seed = drivers(DriverKind::Auto, Vec::new(), 1)?.remove(0);
        streams
            .into_iter()
            .try_for_each(|stream| seed.adopt(stream))?;
        let mut driver = seed.start()?;
        let mut adopted = 0;
        while adopted < connections.len() {
            driver.poll(None)?;
            adopted += std::iter::from_fn(|| driver.next_event()).count();
        }
        for id in senders..connections.len() {
            driver.send(id, &mut audience.request.to_vec());
        }
        Ok(Self {
            driver,
            connections,
            senders,
            audience,
            next_batch: 0,
            checked: Checked::default(),
            output: Vec::new(),
        })
    }

    pub fn run_for(&mut self, script: &Script, length: Duration) -> Result<Round> {
        self.run_until(script, |elapsed| elapsed >= length)
    }

    /// Keeps one batch in flight on each sender until `done`, then waits for the last replies.
    pub fn run_until(
        &mut self,
        script: &Script,
        mut done: impl FnMut(Duration) -> bool,
    ) -> Result<Round> {
        let batch = script.commands_per_batch as u64;
        let (mut round, mut delivered, mut stopping) = (Round::default(), 0, false);
        let mut idle: Vec<_> = (0..self.senders).collect();
        let start = Instant::now();
        let mut last_reply = start;
        loop {
            if delivered >= round.commands * self.audience.deliveries_per_command {
                if !stopping {
                    let now = Instant::now();
                    idle.drain(..)
                        .for_each(|id| self.send_batch(id, script, now));
                } else if idle.len() == self.senders {
                    break;
                }
            }
            self.driver.poll(Some(POLL_TIMEOUT))?;
            let now = Instant::now();
            while let Some(event) = self.driver.next_event() {
                let Event::Received(id, chunk) = event else {
                    bail!("the server closed a connection")
                };
                last_reply = now;
                self.check(id, &chunk)?;
                let connection = &mut self.connections[id];
                round.reply_bytes += chunk.len() as u64;
                round.values += std::mem::take(&mut connection.replies.values);
                self.driver.recycle(chunk);

                if id >= self.senders {
                    let count = std::mem::take(&mut connection.replies.count);
                    delivered += count;
                    (0..count).for_each(|_| self.output.extend_from_slice(self.audience.request));
                    self.driver.send(id, &mut self.output);
                } else if connection.replies.count >= batch {
                    ensure!(
                        connection.replies.count == batch,
                        "more replies than commands"
                    );
                    connection.replies.count = 0;
                    round.commands += batch;
                    round.latencies.push(now - connection.sent_at);
                    idle.push(id);
                }
            }
            ensure!(now - last_reply < PATIENCE, "the server stopped answering");
            stopping = stopping || done(now - start);
        }
        round.elapsed = start.elapsed();
        round.latencies.sort_unstable();
        Ok(round)
    }

    fn send_batch(&mut self, id: ConnectionId, script: &Script, now: Instant) {
        self.next_batch = (self.next_batch + 1) % script.batches.len();
        self.output
            .extend_from_slice(&script.batches[self.next_batch]);
        self.driver.send(id, &mut self.output);
        self.connections[id].sent_at = now;
    }

    fn check(&mut self, id: ConnectionId, bytes: &[u8]) -> Result<()> {
        let (replies, checked) = (&mut self.connections[id].replies, &mut self.checked);
        let starts_whole = replies.is_between_replies();
        if starts_whole && bytes == checked.bytes {
            replies.count += checked.count;
            replies.values += checked.values;
            return Ok(());
        }
        let (count, values) = (replies.count, replies.values);
        replies.feed(bytes)?;
        if starts_whole && replies.is_between_replies() {
            bytes.clone_into(&mut checked.bytes);
            (checked.count, checked.values) = (replies.count - count, replies.values - values);
        }
        Ok(())
    }
}
