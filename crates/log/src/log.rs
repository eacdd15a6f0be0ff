//! Appending, flushing and syncing.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use minium_allocator::Exemption;
use parking_lot::{Mutex, MutexGuard};

use crate::frame::{HEADER_BYTES, Kind};
use crate::keeper::Bell;
use crate::segment::{self, FIRST_FRAME, Segment};
use crate::upkeep::Upkeep;
use crate::writer::{Retained, Writer};
use crate::{Disk, Offset};

/// When written data is synced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fsync {
    /// Before it counts as [`Log::safe`].
    Always,
    #[default]
    EverySecond,
    /// Only when a segment is finished, or on request.
    Never,
}

/// Who may use the last of the room on a full disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Ordinary,
    /// A write that removes data.
    Freeing,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The size at which a segment is finished.
    pub segment_bytes: u64,
    /// The room kept for writes that log more than was foreseen. As much again is kept for
    /// [`Priority::Freeing`].
    pub headroom_bytes: u64,
    /// The room kept for [`Log::lend_room`].
    pub ballast_bytes: u64,
    /// Decides the log's id and salts. Outside tests it must be unpredictable.
    pub seed: u64,
}

impl Options {
    pub fn new(seed: u64) -> Self {
        Self {
            segment_bytes: 16 << 20,
            headroom_bytes: 256 << 10,
            ballast_bytes: 1 << 20,
            seed,
        }
    }
}

/// A place from which the log can be replayed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub log_id: u64,
    /// The sequence number of the segment that holds `offset`.
    pub segment: u64,
    pub offset: Offset,
}

/// Sees the stream as it is written, under the log's lock.
pub trait Tap: Send + Sync {
    /// `bytes` are whole transactions that start at `offset`, and now survive the process.
    fn written(&self, offset: Offset, bytes: &[u8]);
}

pub struct Log {
    tail: Tail,
    written: AtomicU64,
    synced: AtomicU64,
    /// The offset up to which the disk has room for the stream.
    room: AtomicU64,
    fsync: AtomicU8,
    pub(crate) sync_requested: AtomicBool,
    /// Held while syncing. Set for good by a failed sync, after which the system may have dropped
    /// the data and still report success.
    sync_failed: Mutex<bool>,
    pub(crate) writer: Mutex<Writer>,
    /// Taken before `writer`.
    pub(crate) upkeep: Mutex<Upkeep>,
    pub(crate) bell: Bell,
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) id: u64,
    pub(crate) options: Options,
}

/// All that an append touches, on a cache line of its own.
#[repr(align(128))]
struct Tail {
    pending: Mutex<Pending>,
    offset: AtomicU64,
}

struct Pending {
    /// Room for a header, then the transactions that have not been written.
    frame: Vec<u8>,
    frame_exemption: Exemption,
    database: Option<usize>,
}

/// The sole right to append. What is appended through one of these is recovered whole or not at all.
pub struct Appender<'a> {
    pending: MutexGuard<'a, Pending>,
    offset: &'a AtomicU64,
}

impl Appender<'_> {
    /// Returns the offset after `bytes`.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Offset {
        let pending = &mut *self.pending;
        pending.frame.extend_from_slice(bytes);
        pending.frame_exemption.set(pending.frame.capacity());
        let end = self.offset.load(Relaxed) + bytes.len() as u64;
        self.offset.store(end, Release);
        end
    }

    /// The database that the stream last selected. The log only keeps it under its lock.
    #[inline]
    pub fn database(&mut self) -> &mut Option<usize> {
        &mut self.pending.database
    }
}

impl Log {
    /// Starts a new log at `offset`. The files of any other log, which must be closed, stay until
    /// [`Self::drop_before`].
    pub fn create(disk: Arc<dyn Disk>, offset: Offset, options: Options) -> io::Result<Self> {
        let mut rng = fastrand::Rng::with_seed(options.seed);
        let (id, salt) = (rng.u64(..), rng.u64(..));
        let sequence = segment::list(&*disk)?.last().map_or(1, |last| last + 1);
        let segment = Segment::create(&*disk, id, sequence, salt, None)?;
        let retained = vec![Retained::new(sequence, offset)];
        let writer = Writer::new(segment, FIRST_FRAME, offset, retained);
        Ok(Self::assemble(
            disk,
            id,
            writer,
            Options {
                seed: rng.u64(..),
                ..options
            },
        ))
    }

    /// All that `writer` has written is synced.
    pub(crate) fn assemble(disk: Arc<dyn Disk>, id: u64, writer: Writer, options: Options) -> Self {
        let pending = Pending {
            frame: vec![0; HEADER_BYTES],
            frame_exemption: Exemption::default(),
            database: None,
        };
        Self {
            tail: Tail {
                pending: Mutex::new(pending),
                offset: writer.offset.into(),
            },
            written: writer.offset.into(),
            synced: writer.offset.into(),
            room: AtomicU64::new(0),
            fsync: AtomicU8::new(Fsync::default() as u8),
            sync_requested: AtomicBool::new(false),
            sync_failed: Mutex::new(false),
            writer: Mutex::new(writer),
            upkeep: Mutex::new(Upkeep::new(options.seed)),
            bell: Bell::default(),
            disk,
            id,
            options,
        }
    }

    #[inline]
    pub fn appender(&self) -> Appender<'_> {
        Appender {
            pending: self.tail.pending.lock(),
            offset: &self.tail.offset,
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// Tells `tap` at once where the written stream ends, and then all that is written.
    pub fn set_tap(&self, tap: Arc<dyn Tap>) {
        let mut writer = self.writer.lock();
        tap.written(writer.offset, &[]);
        writer.tap = Some(tap);
    }

    /// The end of what has been appended.
    #[inline]
    pub fn tail(&self) -> Offset {
        self.tail.offset.load(Acquire)
    }

    /// The end of what survives the process.
    #[inline]
    pub fn written(&self) -> Offset {
        self.written.load(Acquire)
    }

    /// The end of what survives a power cut.
    #[inline]
    pub fn synced(&self) -> Offset {
        self.synced.load(Acquire)
    }

    /// The end of what may be shown to clients.
    #[inline]
    pub fn safe(&self) -> Offset {
        match self.fsync() {
            Fsync::Always => self.synced(),
            _ => self.written(),
        }
    }

    #[inline]
    pub fn fsync(&self) -> Fsync {
        [Fsync::Always, Fsync::EverySecond, Fsync::Never][usize::from(self.fsync.load(Relaxed))]
    }

    pub fn set_fsync(&self, fsync: Fsync) {
        self.fsync.store(fsync as u8, Relaxed);
        self.request_sync();
    }

    /// Whether the disk has room for a transaction of about `bytes`. Ask before applying it.
    #[inline]
    pub fn admits(&self, bytes: u64, priority: Priority) -> bool {
        let kept = match priority {
            Priority::Ordinary => 2 * self.options.headroom_bytes,
            Priority::Freeing => self.options.headroom_bytes,
        };
        let needed = self.tail() + bytes + kept;
        needed <= self.room.load(Relaxed) || self.make_room(needed)
    }

    #[cold]
    fn make_room(&self, needed: Offset) -> bool {
        let mut writer = self.writer.lock();
        writer.make_room(needed, &*self.disk, &self.options);
        self.publish(&writer);
        needed <= writer.room()
    }

    /// Why writes are being refused, if they are.
    pub fn trouble(&self) -> Option<String> {
        self.writer.lock().trouble().map(ToString::to_string)
    }

    /// Writes all that has been appended. After an error it is kept, no more is admitted, and the
    /// next call tries again.
    #[inline]
    pub fn flush(&self) -> io::Result<()> {
        let tail = self.tail();
        if tail <= self.written() {
            return Ok(());
        }
        self.flush_to(tail)
    }

    fn flush_to(&self, goal: Offset) -> io::Result<()> {
        let mut writer = self.writer.lock();
        let mut result = Ok(());
        while writer.offset < goal && result.is_ok() {
            if writer.frame.len() == HEADER_BYTES {
                let mut pending = self.tail.pending.lock();
                std::mem::swap(&mut writer.frame, &mut pending.frame);
                std::mem::swap(&mut writer.frame_exemption, &mut pending.frame_exemption);
            }
            result = writer.write_frame(self.synced());
        }
        let rotated = writer.is_due_to_rotate(&self.options) && writer.rotate(self.synced());
        self.publish(&writer);
        drop(writer);

        if rotated || self.fsync() == Fsync::Always {
            self.bell.ring();
        }
        result
    }

    pub(crate) fn publish(&self, writer: &Writer) {
        self.room.store(writer.room(), Relaxed);
        self.written.store(writer.offset, Release);
    }

    /// Asks the [`crate::Keeper`] to flush and sync now, whatever the policy.
    pub fn request_sync(&self) {
        self.sync_requested.store(true, Release);
        self.bell.ring();
    }

    /// Syncs all that has been written. Once this has failed it always does.
    pub fn sync(&self) -> io::Result<()> {
        let mut failed = self.sync_failed.lock();
        if *failed {
            return Err(io::Error::other("an earlier sync of the log failed"));
        }
        let (finished, active, offset) = {
            let mut writer = self.writer.lock();
            let finished = std::mem::take(&mut writer.unsynced);
            (
                finished,
                Arc::clone(&writer.active.segment.file),
                writer.offset,
            )
        };
        *failed = true;
        for (file, size) in finished {
            file.truncate(size)?;
            file.sync()?;
        }
        active.sync()?;
        *failed = false;
        self.synced.store(offset, Release);
        Ok(())
    }

    /// Whether a sync has failed, after which the process must not go on.
    pub fn is_poisoned(&self) -> bool {
        *self.sync_failed.lock()
    }

    /// Makes the log durable up to `offset`, which lies between two transactions, and says how to
    /// replay from there.
    pub fn checkpoint(&self, offset: Offset) -> io::Result<Checkpoint> {
        self.flush()?;
        // Chosen before the sync, so that the way to this segment is durable too.
        let segment = self.writer.lock().segment_holding(offset);
        self.sync()?;
        Ok(Checkpoint {
            log_id: self.id,
            segment: segment.ok_or_else(|| io::Error::other(crate::Error::NotRetained(offset)))?,
            offset,
        })
    }

    /// Syncs everything, and records that nothing was lost. What is appended later is not written.
    pub fn close(&self) -> io::Result<()> {
        self.flush()?;
        self.sync()?;
        let mut upkeep = self.upkeep.lock();
        let mut writer = self.writer.lock();
        writer.closed = true;
        writer.write_mark(Kind::Close, self.synced())?;
        drop(writer);
        self.sync()?;
        self.give_back_all_room(&mut upkeep)
    }
}
