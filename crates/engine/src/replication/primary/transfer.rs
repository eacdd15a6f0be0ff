//! A snapshot on its way from the steward to one replica.
//!
//! What the replica is not ready for goes to a file with no name, so that it holds nobody up.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use minium_log::{Disk, File, NewFile, Offset};
use parking_lot::{Condvar, Mutex};

use super::{Replica, Stage};
use crate::Server;
use crate::server::random_id;

const MAX_MEMORY_BYTES: usize = 4 << 20;
const READ_BYTES: u64 = 256 << 10;
const SPOOL_FILE: &str = "minium-spool";
/// How often a wait for room sees whether it is still wanted.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Transfer {
    pub(crate) replica: Arc<Replica>,
    /// `None` if the server keeps off the disk. The snapshot then goes at the replica's pace.
    disk: Option<Arc<dyn Disk>>,
    /// The reply to `PSYNC`.
    greeting: String,
    /// `None` if the replica must be told the size first, so that nothing leaves before the end.
    end_mark: Option<String>,
    queue: Mutex<Queue>,
    room: Condvar,
}

#[derive(Default)]
struct Queue {
    chunks: VecDeque<Vec<u8>>,
    chunk_bytes: usize,
    /// Follows the chunks. The range is written and yet to be read.
    spool: Option<(Arc<dyn File>, Range<u64>)>,
    snapshot_bytes: u64,
    is_finished: bool,
}

impl Queue {
    fn prepend(&mut self, text: String) {
        self.chunk_bytes += text.len();
        self.chunks.push_front(text.into());
    }
}

impl Transfer {
    /// Starts a waiting replica on a snapshot of the stream `id` at `offset`.
    pub(crate) fn begin(
        server: &Server,
        replica: &Arc<Replica>,
        (id, offset): (&str, Offset),
        disk: Option<Arc<dyn Disk>>,
    ) -> Option<Arc<Self>> {
        let greeting = match replica.awaits_greeting {
            true => format!("+FULLRESYNC {id} {offset}\r\n"),
            false => String::new(),
        };
        let end_mark = replica.takes_end_mark.then(random_id);
        let mut queue = Queue::default();
        if let Some(mark) = &end_mark {
            queue.prepend(format!("{greeting}$EOF:{mark}\r\n"));
        }
        let transfer = Arc::new(Self {
            replica: Arc::clone(replica),
            disk,
            greeting,
            end_mark,
            queue: Mutex::new(queue),
            room: Condvar::new(),
        });

        let mut progress = replica.progress.lock();
        if progress.stage != Stage::Waiting {
            return None;
        }
        (progress.stage, progress.position) = (Stage::Copying, offset);
        progress.heard_at = server.keyspace.clock().now();
        drop(progress);
        *replica.answer.lock() = Some(Ok(Arc::clone(&transfer)));
        tracing::info!("Sending all data to the replica {}", replica.address);
        Some(transfer)
    }

    /// Adds a part of the snapshot.
    pub(crate) fn write(&self, server: &Server, bytes: &[u8]) -> io::Result<()> {
        let mut queue = self.queue.lock();
        queue.snapshot_bytes += bytes.len() as u64;
        while queue.spool.is_none() && queue.chunk_bytes >= MAX_MEMORY_BYTES {
            match &self.disk {
                // Dropping the new file removes its name.
                Some(disk) => {
                    let file = Arc::clone(NewFile::create(disk, SPOOL_FILE)?.file());
                    queue.spool = Some((file, 0..0));
                }
                None if self.end_mark.is_none() => break,
                None if self.replica.is_gone() || server.is_shutting_down() => {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                None => _ = self.room.wait_for(&mut queue, CHECK_INTERVAL),
            }
        }

        if let Some((file, unread)) = queue.spool.clone() {
            drop(queue);
            file.write_at(unread.end, bytes)?;
            if let Some((_, unread)) = &mut self.queue.lock().spool {
                unread.end += bytes.len() as u64;
            }
        } else {
            queue.chunk_bytes += bytes.len();
            queue.chunks.push_back(bytes.to_vec());
            drop(queue);
        }
        self.replica.handle.wake();
        Ok(())
    }

    /// Tells the replica that the snapshot is whole. Without this it discards what it got.
    pub(crate) fn finish(&self, server: &Server) -> io::Result<()> {
        if let Some(mark) = &self.end_mark {
            self.write(server, mark.as_bytes())?;
        }
        let mut queue = self.queue.lock();
        if self.end_mark.is_none() {
            let size = queue.snapshot_bytes;
            queue.prepend(format!("{}${size}\r\n", self.greeting));
        }
        queue.is_finished = true;
        drop(queue);
        self.replica.handle.wake();
        Ok(())
    }

    pub(super) fn has_begun(&self) -> bool {
        self.end_mark.is_some() || self.queue.lock().is_finished
    }

    /// Moves the next bytes to `output`, and counts them. `None` after the last.
    pub(super) fn read(&self, output: &mut Vec<u8>) -> io::Result<Option<usize>> {
        let mut queue = self.queue.lock();
        if let Some(chunk) = queue.chunks.pop_front() {
            queue.chunk_bytes -= chunk.len();
            drop(queue);
            self.room.notify_one();
            output.extend_from_slice(&chunk);
            return Ok(Some(chunk.len()));
        }
        let is_finished = queue.is_finished;
        let Some((file, unread)) = queue.spool.as_mut().filter(|(_, it)| !it.is_empty()) else {
            return Ok((!is_finished).then_some(0));
        };

        let (file, position) = (Arc::clone(file), unread.start);
        let count = READ_BYTES.min(unread.end - position) as usize;
        unread.start += count as u64;
        drop(queue);
        let start = output.len();
        output.resize(start + count, 0);
        if file.read_at(position, &mut output[start..])? < count {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(count))
    }
}
