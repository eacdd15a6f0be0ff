//! Reading a log after a restart, and telling a torn tail from corruption.

use std::io::{self, Read};
use std::sync::Arc;

use crate::disk::free_name;
use crate::frame::Kind;
use crate::segment::{self, FIRST_FRAME, Frames, Segment};
use crate::writer::{Retained, Writer};
use crate::{Checkpoint, Damage, Disk, Error, FileReader, Log, NewFile, Offset, Options};

/// Bytes at the end of the log that had never been synced, and do not make a sound frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TornTail {
    pub file: String,
    pub position: u64,
    pub bytes: u64,
}

/// What [`Recovery::repair`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repair {
    /// How much of the stream is known to have followed the damage.
    pub lost_bytes: u64,
    /// The names under which the original files are kept.
    pub kept: Vec<String>,
}

/// Replays a log from a checkpoint. Only [`Self::resume`] and [`Self::repair`] change anything.
pub struct Recovery {
    disk: Arc<dyn Disk>,
    checkpoint: Checkpoint,
    /// The segment being read, or to be opened if there are no `frames`.
    sequence: u64,
    frames: Option<Frames>,
    /// The end of the last sound frame.
    end: Option<Offset>,
    retained: Vec<Retained>,
    closed: bool,
    torn_tail: Option<TornTail>,
}

/// What the frames beyond the last sound one tell.
#[derive(Default)]
struct Remains {
    synced: Offset,
    end: Offset,
}

impl Recovery {
    pub fn new(disk: Arc<dyn Disk>, checkpoint: Checkpoint) -> Self {
        Self {
            disk,
            checkpoint,
            sequence: checkpoint.segment,
            frames: None,
            end: None,
            retained: Vec::new(),
            closed: false,
            torn_tail: None,
        }
    }

    /// The size of the files that replay reads, for reports of progress.
    pub fn size(&self) -> io::Result<u64> {
        let sequences = segment::list(&*self.disk)?.into_iter();
        sequences
            .filter(|&sequence| sequence >= self.checkpoint.segment)
            .map(|sequence| self.disk.open(&segment::name(sequence))?.size())
            .sum()
    }

    /// The next whole transactions, or `None` at the end of the log.
    pub fn read(&mut self) -> Result<Option<&[u8]>, Error> {
        let before = self.offset();
        while self.offset() == before {
            if !self.advance()? {
                self.judge_end()?;
                return Ok(None);
            }
        }
        let count = self.offset() - before;
        Ok(self.frames.as_ref().map(|frames| frames.payload_end(count)))
    }

    /// The end of what has been read.
    pub fn offset(&self) -> Offset {
        self.end.unwrap_or(0).max(self.checkpoint.offset)
    }

    /// Whether the log ends with [`Log::close`], so that nothing it ever held can be missing.
    pub fn was_closed(&self) -> bool {
        self.closed && self.torn_tail.is_none()
    }

    pub fn torn_tail(&self) -> Option<&TornTail> {
        self.torn_tail.as_ref()
    }

    fn advance(&mut self) -> Result<bool, Error> {
        let (end, offset) = (self.end, self.offset());
        let frames = match &mut self.frames {
            Some(frames) => frames,
            unopened => {
                let segment = Segment::open(&*self.disk, self.checkpoint.log_id, self.sequence)?;
                let start = segment.start()?.unwrap_or(offset);
                self.retained
                    .push(Retained::new(self.sequence, start.min(offset)));
                unopened.insert(Frames::new(segment))
            }
        };
        let header = frames.advance(|header| match end {
            Some(end) => header.offset == end,
            None => header.offset <= offset,
        })?;
        let Some(header) = header else {
            return Ok(false);
        };
        self.end = Some(header.end());
        self.closed = header.kind == Kind::Close;
        if header.kind == Kind::Seal {
            self.frames = None;
            self.sequence += 1;
        }
        Ok(true)
    }

    fn position(&self) -> u64 {
        self.frames
            .as_ref()
            .map_or(FIRST_FRAME, |frames| frames.position)
    }

    fn ends_before_checkpoint(&self) -> bool {
        self.end.is_some_and(|end| end < self.checkpoint.offset)
    }

    fn judge_end(&mut self) -> Result<(), Error> {
        let (remains, position) = (self.remains()?, self.position());
        if remains.synced > self.offset() || self.ends_before_checkpoint() {
            return Err(segment::corrupt(self.sequence, position).into());
        }
        let file = segment::name(self.sequence);
        let trailing = match &self.frames {
            Some(frames) if frames.segment.is_reused() => 0,
            _ => self.disk.open(&file)?.size()?.saturating_sub(position),
        };
        let bytes = trailing.max(remains.end.saturating_sub(self.offset()));
        self.torn_tail = (bytes > 0).then_some(TornTail {
            file,
            position,
            bytes,
        });
        Ok(())
    }

    fn remains(&self) -> io::Result<Remains> {
        let mut remains = Remains::default();
        for sequence in self.sequences_from(self.sequence)? {
            let segment = Segment::open_if_sound(&*self.disk, self.checkpoint.log_id, sequence)?;
            let Some(segment) = segment else { continue };
            let is_current = sequence == self.sequence;
            let position = if is_current {
                self.position()
            } else {
                FIRST_FRAME
            };
            segment.search(position, |header| {
                remains.synced = remains.synced.max(header.synced);
                remains.end = remains.end.max(header.end());
            })?;
        }
        Ok(remains)
    }

    fn sequences_from(&self, first: u64) -> io::Result<Vec<u64>> {
        let mut sequences = segment::list(&*self.disk)?;
        sequences.retain(|&sequence| sequence >= first);
        Ok(sequences)
    }

    /// Reads to the end, drops any torn tail, and opens the log for appending.
    pub fn resume(mut self, options: Options) -> Result<Log, Error> {
        while self.read()?.is_some() {}
        let (position, offset) = (self.position(), self.offset());
        let mut segment = self
            .frames
            .take()
            .expect("the end lies in a segment")
            .segment;

        // After a process crash, what was just read may be only in the page cache.
        for retained in &self.retained {
            segment.file = self.disk.edit(&segment::name(retained.sequence))?;
            if retained.sequence == self.sequence {
                segment.file.truncate(position)?;
            }
            segment.file.sync()?;
        }
        self.retain_older_segments()?;
        let kept = self.retained[0].sequence..=self.sequence;
        segment::remove_where(&*self.disk, |sequence| !kept.contains(&sequence))?;
        self.disk.sync()?;

        let mut writer = Writer::new(segment, position, offset, self.retained);
        // From here on the log must not look closed, whatever a power cut drops.
        writer.write_mark(Kind::Data, offset)?;
        writer.active.segment.file.sync()?;
        Ok(Log::assemble(
            self.disk,
            self.checkpoint.log_id,
            writer,
            options,
        ))
    }

    /// Takes back the segments before the checkpoint, which replicas may still want.
    fn retain_older_segments(&mut self) -> io::Result<()> {
        for sequence in (0..self.checkpoint.segment).rev() {
            let segment = Segment::open_if_sound(&*self.disk, self.checkpoint.log_id, sequence)?;
            match segment
                .map(|segment| segment.start())
                .transpose()?
                .flatten()
            {
                Some(start) => self.retained.insert(0, Retained::new(sequence, start)),
                None => break,
            }
        }
        Ok(())
    }

    /// Cuts a damaged log at its last sound frame, keeping the originals under other names.
    /// A log with no [`Damage`] is left alone.
    pub fn repair(mut self, salt: u64) -> Result<Repair, Error> {
        let damage = loop {
            match self.read() {
                Ok(Some(_)) => {}
                Ok(None) => return Ok(Repair::default()),
                Err(Error::Damaged(damage)) => break damage,
                Err(error) => return Err(error),
            }
        };
        let mut repair = Repair {
            lost_bytes: self.remains()?.end.saturating_sub(self.offset()),
            kept: Vec::new(),
        };
        let mut sound_bytes = match damage {
            Damage::Corrupt { position, .. } => position,
            Damage::Missing { .. } | Damage::Foreign { .. } => 0,
        };
        if self.ends_before_checkpoint() {
            (self.sequence, sound_bytes) = (self.checkpoint.segment, 0);
        }

        for sequence in self.sequences_from(self.sequence)? {
            let name = segment::name(sequence);
            let kept = free_name(&*self.disk, &name, "damaged")?;
            if sequence == self.sequence {
                self.copy(&name, &kept, u64::MAX)?;
            } else {
                self.disk.rename(&name, &kept)?;
            }
            repair.kept.push(kept);
        }
        self.disk.sync()?;

        let name = segment::name(self.sequence);
        if sound_bytes == 0 {
            Segment::create(
                &*self.disk,
                self.checkpoint.log_id,
                self.sequence,
                salt,
                None,
            )?;
        } else {
            self.copy(&name, &name, sound_bytes)?;
        }
        Ok(repair)
    }

    fn copy(&self, from: &str, to: &str, limit: u64) -> io::Result<()> {
        let mut copy = NewFile::create(&self.disk, to)?;
        io::copy(
            &mut FileReader::new(self.disk.open(from)?).take(limit),
            &mut copy,
        )?;
        copy.commit().map(drop)
    }
}
