//! The end of the log on disk: the active segment, and the room reserved in it.

use std::io;
use std::sync::Arc;

use minium_allocator::Exemption;

use crate::frame::{HEADER_BYTES, Header, Kind};
use crate::segment::{FIRST_FRAME, Segment};
use crate::{Disk, File, Offset, Options, Tap};

/// Holds room that a compaction can use when the disk is full.
pub(crate) const BALLAST_FILE: &str = "minium.reserve";
/// Room is reserved this many times in the life of a segment, to make reserving rare.
const RESERVATIONS_PER_SEGMENT: u64 = 8;
/// A frame buffer that a burst has grown beyond this is given back.
const MAX_IDLE_BUFFER_BYTES: usize = 4 << 20;

/// A segment that has not been dropped.
#[derive(Clone, Copy)]
pub(crate) struct Retained {
    pub sequence: u64,
    pub start: Offset,
    /// Seconds since it became active.
    pub age: u32,
}

impl Retained {
    pub fn new(sequence: u64, start: Offset) -> Self {
        Self {
            sequence,
            start,
            age: 0,
        }
    }
}

/// A segment that takes frames, now or next.
pub(crate) struct Open {
    pub segment: Segment,
    pub position: u64,
    /// The file has room up to here.
    pub reserved: u64,
    /// The size of a reused file, which is best used to its end.
    pub reused_bytes: u64,
}

impl Open {
    pub fn new(segment: Segment, position: u64, reused_bytes: u64) -> Self {
        Self {
            segment,
            position,
            reserved: position.max(reused_bytes),
            reused_bytes,
        }
    }

    fn room(&self) -> u64 {
        self.reserved.saturating_sub(self.position)
    }

    pub fn reserve(&mut self, bytes: u64) -> io::Result<()> {
        let end = self.position + bytes;
        if end > self.reserved {
            self.segment
                .file
                .reserve(self.reserved.max(self.position), end)?;
            self.reserved = end;
        }
        Ok(())
    }

    /// Gives back all room beyond the last frame.
    pub fn trim(&mut self) -> io::Result<()> {
        (self.reserved, self.reused_bytes) = (self.position, 0);
        self.segment.file.truncate(self.position)
    }

    fn write(&mut self, frame: &[u8]) -> io::Result<()> {
        self.segment.file.write_at(self.position, frame)?;
        self.position += frame.len() as u64;
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ballast {
    Held,
    Lent,
    Missing,
}

pub(crate) struct Writer {
    pub active: Open,
    pub next: Option<Open>,
    /// The end of what has been written.
    pub offset: Offset,
    /// Room for a header, then a payload if one is being written or failed to be.
    pub frame: Vec<u8>,
    pub frame_exemption: Exemption,
    /// Oldest first, and ending with the active segment.
    pub retained: Vec<Retained>,
    /// Finished segments that are yet to be synced, with their sizes.
    pub unsynced: Vec<(Arc<dyn File>, u64)>,
    /// The highest `synced` that a frame has recorded.
    pub recorded: Offset,
    pub ballast: Ballast,
    /// Why room could not be reserved. Only upkeep tries again, so refusals stay cheap.
    pub shortage: Option<io::Error>,
    failure: Option<io::Error>,
    /// Whether a write has succeeded after a failure, unknown to those who wait for that.
    pub has_recovered: bool,
    pub closed: bool,
    pub tap: Option<Arc<dyn Tap>>,
}

impl Writer {
    pub fn new(segment: Segment, position: u64, offset: Offset, retained: Vec<Retained>) -> Self {
        Self {
            active: Open::new(segment, position, 0),
            next: None,
            offset,
            frame: vec![0; HEADER_BYTES],
            frame_exemption: Exemption::default(),
            retained,
            unsynced: Vec::new(),
            recorded: offset,
            ballast: Ballast::Missing,
            shortage: None,
            failure: None,
            has_recovered: false,
            closed: false,
            tap: None,
        }
    }

    pub fn trouble(&self) -> Option<&io::Error> {
        self.failure.as_ref().or(self.shortage.as_ref())
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// The offset up to which writes can be admitted.
    pub fn room(&self) -> Offset {
        match self.failure {
            Some(_) => 0,
            None => self.offset + self.active.room(),
        }
    }

    /// Tries to extend [`Self::room`] to `needed`.
    pub fn make_room(&mut self, needed: Offset, disk: &dyn Disk, options: &Options) {
        if needed <= self.room() || self.closed || self.trouble().is_some() {
            return;
        }
        let bytes = needed - self.offset;
        let step = options.segment_bytes / RESERVATIONS_PER_SEGMENT;
        let result = self.restore_ballast(disk, options).and_then(|()| {
            (self.active.reserve(bytes + step)).or_else(|_| self.active.reserve(bytes))
        });
        self.shortage = result.err();
    }

    fn restore_ballast(&mut self, disk: &dyn Disk, options: &Options) -> io::Result<()> {
        match self.ballast {
            Ballast::Held => {}
            Ballast::Lent => return Err(io::ErrorKind::StorageFull.into()),
            Ballast::Missing => {
                disk.create(BALLAST_FILE)?
                    .reserve(0, options.ballast_bytes)?;
                self.ballast = Ballast::Held;
            }
        }
        Ok(())
    }

    pub fn write_frame(&mut self, synced: Offset) -> io::Result<()> {
        if self.closed {
            return Err(io::Error::other("the log is closed"));
        }
        let (header, payload) = self.frame.split_at_mut(HEADER_BYTES);
        let fields = Header::new(Kind::Data, self.offset, synced, payload);
        header.copy_from_slice(&fields.encode(self.active.segment.salt));
        let result = self.active.write(&self.frame);
        self.note(result, synced)?;

        if let Some(tap) = &self.tap {
            tap.written(self.offset, &self.frame[HEADER_BYTES..]);
        }
        self.offset = fields.end();
        self.frame.truncate(HEADER_BYTES);
        if self.frame.capacity() > MAX_IDLE_BUFFER_BYTES {
            self.frame.shrink_to_fit();
            self.frame_exemption.set(self.frame.capacity());
        }
        Ok(())
    }

    /// Writes a frame with no payload.
    pub fn write_mark(&mut self, kind: Kind, synced: Offset) -> io::Result<()> {
        let header = Header::new(kind, self.offset, synced, &[]);
        let result = self.active.write(&header.encode(self.active.segment.salt));
        self.note(result, synced)
    }

    fn note(&mut self, result: io::Result<()>, synced: Offset) -> io::Result<()> {
        self.has_recovered |= self.has_failed() && result.is_ok();
        self.failure = result.err();
        match &self.failure {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => {
                self.recorded = synced;
                Ok(())
            }
        }
    }

    pub fn is_due_to_rotate(&self, options: &Options) -> bool {
        self.active.position >= options.segment_bytes.max(self.active.reused_bytes)
    }

    /// Moves on to the next segment. If that is not ready, this one grows: no write waits.
    pub fn rotate(&mut self, synced: Offset) -> bool {
        if self.has_failed() || self.closed || self.active.position == FIRST_FRAME {
            return false;
        }
        // Writes have been admitted on the strength of the room in this segment.
        let promised = self
            .active
            .reserved
            .saturating_sub(self.active.reused_bytes);
        let promised = promised.min(self.active.room());
        let Some(mut next) = self.next.take_if(|next| next.reserve(promised).is_ok()) else {
            return false;
        };
        if self.write_mark(Kind::Seal, synced).is_err() {
            self.next = Some(next);
            return false;
        }
        self.retained
            .push(Retained::new(next.segment.sequence, self.offset));
        std::mem::swap(&mut self.active, &mut next);
        self.unsynced.push((next.segment.file, next.position));
        true
    }

    /// The last segment that starts at or before `offset`.
    pub fn segment_holding(&self, offset: Offset) -> Option<u64> {
        let holder = self
            .retained
            .iter()
            .rfind(|segment| segment.start <= offset)?;
        (offset <= self.offset).then_some(holder.sequence)
    }
}
