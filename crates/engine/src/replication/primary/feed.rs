//! What a replica's session sends: a snapshot if one is needed, and then the stream.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use minium_collections::UnixMillis;
use minium_log::{Offset, Reader};
use minium_resp::{Argv, Limits, Parsed, Parser, Protocol, Reply};

use super::{Replica, Stage, Transfer};
use crate::Server;
use crate::executor::Executor;
use crate::persistence::Mode;
use crate::session::{Pause, Turn};
use crate::table::TABLE;

/// More waits where it is, so that a slow replica takes no memory of its own.
const MAX_UNSENT_BYTES: usize = 512 << 10;
const KEEPALIVE_MILLIS: i64 = 1000;

pub(crate) struct Feed {
    pub(super) replica: Arc<Replica>,
    transfer: Option<Arc<Transfer>>,
    /// Set while the replica is further behind than the backlog reaches.
    reader: Option<Reader>,
    /// For a peer: the start of a command that has not been checked yet.
    unchecked: Vec<u8>,
    parser: Parser,
    kept_alive_at: UnixMillis,
}

impl Feed {
    pub(super) fn new(replica: Arc<Replica>) -> Self {
        Self {
            kept_alive_at: replica.progress().heard_at,
            replica,
            transfer: None,
            reader: None,
            unchecked: Vec::new(),
            parser: Parser::default(),
        }
    }

    pub(crate) fn detach(self, server: &Server) {
        if !self.replica.is_gone() && self.replica.wants_stream {
            tracing::info!("The replica {} has disconnected", self.replica.address);
        }
        server.replication.replicas.remove(server, &self.replica);
    }

    /// Adds to `output` what there is to send, once the replica's own commands have ended in
    /// `pause`. Returns what its session waits for.
    pub(crate) fn serve(
        &mut self,
        turn: &mut Turn,
        output: &mut Vec<u8>,
        has_spoken: bool,
        pause: Pause,
    ) -> Pause {
        let executor = &mut *turn.executor;
        executor.refresh();
        // A replica that is loading sends empty lines.
        if has_spoken {
            self.hear(executor.server.keyspace.clock().now());
        }
        let limit = MAX_UNSENT_BYTES.saturating_sub(turn.unsent_bytes);
        match self.fill(executor, output, limit) {
            Ok(Some(Pause::Backlogged)) if pause != Pause::NeedsInput => pause,
            Ok(own) => own.unwrap_or(pause),
            Err(reason) => {
                self.replica.disconnect(executor.server, &reason);
                Pause::Dropped
            }
        }
    }

    fn hear(&self, now: UnixMillis) {
        self.replica.progress.lock().heard_at = now;
    }

    fn fill(
        &mut self,
        executor: &Executor,
        output: &mut Vec<u8>,
        limit: usize,
    ) -> Result<Option<Pause>, String> {
        let (server, now) = (executor.server, executor.server.keyspace.clock().now());
        match self.replica.answer.lock().take() {
            Some(Ok(transfer)) => self.transfer = Some(transfer),
            Some(Err(reason)) => {
                Reply::new(output, Protocol::Resp2).error(format!("ERR {reason}"));
                return Ok(Some(Pause::Quitting));
            }
            None => {}
        }

        while output.len() < limit {
            let has_more = match (self.replica.progress().stage, self.transfer.clone()) {
                (Stage::Online, _) => self.send_stream(server, &executor.mode, output)?,
                (Stage::Copying, Some(transfer)) if transfer.has_begun() => {
                    self.send_snapshot(server, &transfer, output, now)?
                }
                (Stage::Loading, _) if !self.replica.wants_stream => {
                    return Ok(Some(Pause::Quitting));
                }
                (Stage::Waiting | Stage::Copying, _) => {
                    self.keep_alive(output, now);
                    false
                }
                (Stage::Loading | Stage::Gone, _) => false,
            };
            if !has_more {
                return Ok(None);
            }
        }
        Ok(Some(Pause::Backlogged))
    }

    fn keep_alive(&mut self, output: &mut Vec<u8>, now: UnixMillis) {
        self.hear(now);
        if now - self.kept_alive_at >= KEEPALIVE_MILLIS {
            self.kept_alive_at = now;
            output.push(b'\n');
        }
    }

    fn send_snapshot(
        &mut self,
        server: &Server,
        transfer: &Transfer,
        output: &mut Vec<u8>,
        now: UnixMillis,
    ) -> Result<bool, String> {
        self.hear(now);
        let read = transfer.read(output);
        match read.map_err(|error| format!("cannot read its snapshot back: {error}"))? {
            Some(count) => return Ok(count > 0),
            None => self.transfer = None,
        }
        let mut progress = self.replica.progress.lock();
        if progress.stage == Stage::Copying {
            // An end mark is found only if nothing follows it in the same read.
            progress.stage = match self.replica.takes_end_mark || !self.replica.wants_stream {
                true => Stage::Loading,
                false => Stage::Online,
            };
        }
        drop(progress);
        server.replication.replicas.take_stock(server);
        Ok(true)
    }

    fn send_stream(
        &mut self,
        server: &Server,
        mode: &Mode,
        output: &mut Vec<u8>,
    ) -> Result<bool, String> {
        let (position, start) = (self.replica.progress().position, output.len());
        self.read_stream(mode, position, output)?;
        let count = output.len() - start;
        let end = position + count as u64;
        self.replica.progress.lock().position = end;
        // The stream is replaced only after its replicas are gone, so this was still theirs.
        if self.replica.is_gone() {
            output.truncate(start);
            return Ok(false);
        }
        if self.replica.software.is_peer() && count > 0 {
            self.unchecked.extend(output.drain(start..));
            self.pass_readable(server, end, output)?;
        }
        Ok(count > 0)
    }

    fn read_stream(
        &mut self,
        mode: &Mode,
        position: Offset,
        output: &mut Vec<u8>,
    ) -> Result<(), String> {
        // The thread may not have heard of a new backlog yet.
        let Some(backlog) = &mode.backlog else {
            return Ok(());
        };
        if backlog.read(position, output).is_some() {
            self.reader = None;
            return Ok(());
        }
        let log = (mode.log.as_ref()).ok_or("it lags by more than the backlog holds")?;
        let unreadable = |error| format!("cannot read what it lacks from the log: {error}");
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => Reader::new(Arc::clone(log), position).map_err(unreadable)?,
        };
        output.extend_from_slice(self.reader.insert(reader).read().map_err(unreadable)?);
        Ok(())
    }

    /// Sends the whole commands in `unchecked`, which ends at `end`, unless the peer would misread
    /// one. Its next sync is then a full one, which is refused if the data does not fit it either.
    fn pass_readable(
        &mut self,
        server: &Server,
        end: Offset,
        output: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (software, mut spans, mut used) = (self.replica.software, Vec::new(), 0);
        loop {
            spans.clear();
            let rest = &self.unchecked[used..];
            let argv = match self.parser.parse(rest, Limits::TRUSTED, &mut spans) {
                Ok(Parsed::Incomplete) => break,
                Ok(Parsed::Array(len)) => {
                    used += len;
                    Argv::parsed(&rest[..len], &spans)
                }
                _ => return Err("it resumed in the middle of a command".into()),
            };
            let command = TABLE.find(argv);
            if let Some(what) = command.and_then(|command| software.misreads(command, argv)) {
                let replicas = &server.replication.replicas;
                replicas.unreadable_before[software as usize].fetch_max(end, Relaxed);
                return Err(format!("{software} cannot take {what}"));
            }
        }
        output.extend(self.unchecked.drain(..used));
        self.unchecked
            .shrink_to(MAX_UNSENT_BYTES.max(2 * self.unchecked.len()));
        Ok(())
    }
}
