//! The slow work around the log: preparing segments, dropping them, and recovering from a full disk.

use std::io;

use crate::disk::unfinished_name;
use crate::frame::Kind;
use crate::segment::{self, FIRST_FRAME, Segment};
use crate::writer::{BALLAST_FILE, Ballast, Open};
use crate::{Checkpoint, Log, Offset, Priority};

/// An older segment may have left the page cache, and overwriting it would then read the disk.
const MAX_REUSE_AGE_SECONDS: u32 = 60;

/// What becomes of dropped segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    /// Keep the recent ones as long as the log is busy. Overwriting cached pages costs about a
    /// third of what allocating, filling and freeing them does.
    Reuse,
    Remove,
}

pub(crate) struct Upkeep {
    rng: fastrand::Rng,
    /// Files of dropped segments, with their ages.
    reusable: Vec<(String, u32)>,
    written_a_second_ago: Offset,
}

impl Upkeep {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            reusable: Vec::new(),
            written_a_second_ago: 0,
        }
    }
}

/// Room lent by [`Log::lend_room`]. The log reserves no more until this is dropped.
pub struct Loan<'a>(&'a Log);

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.0.writer.lock().ballast = Ballast::Missing;
    }
}

impl Log {
    /// Flushes, retries what failed, records what has been synced, and prepares the next segment.
    ///
    /// An error leaves the log sound; a later call tries again.
    pub fn maintain(&self) -> io::Result<()> {
        let mut upkeep = self.upkeep.lock();
        if self.writer.lock().closed {
            return Ok(());
        }
        self.flush()?;

        let mut writer = self.writer.lock();
        // Without this, damage to the last writes before a quiet spell would pass for a torn tail.
        if writer.recorded < self.synced() || writer.has_failed() {
            let result = writer.write_mark(Kind::Data, self.synced());
            self.publish(&writer);
            result?;
        }
        let (is_short, has_next) = (writer.shortage.is_some(), writer.next.is_some());
        drop(writer);

        if is_short {
            self.remove_reusable(&mut upkeep, 0)?;
            self.retry_reserving();
        }
        if has_next {
            return Ok(());
        }
        self.prepare_next(&mut upkeep)
    }

    fn retry_reserving(&self) {
        let mut writer = self.writer.lock();
        writer.shortage = None;
        // One more headroom than admission asks for, lest the log flap between full and not.
        let needed = self.tail() + 3 * self.options.headroom_bytes;
        writer.make_room(needed, &*self.disk, &self.options);
        self.publish(&writer);
    }

    fn prepare_next(&self, upkeep: &mut Upkeep) -> io::Result<()> {
        let sequence = self.writer.lock().active.segment.sequence + 1;
        let reused = upkeep.reusable.pop().map(|(name, _)| name);
        let salt = upkeep.rng.u64(..);
        let segment = Segment::create(&*self.disk, self.id, sequence, salt, reused.as_deref())?;
        let reused_bytes = segment.file.size()?;
        self.writer.lock().next = Some(Open::new(segment, FIRST_FRAME, reused_bytes));
        Ok(())
    }

    /// Tells the log that a second has passed, so that it can give back what only speed needed.
    pub fn age(&self) -> io::Result<()> {
        let mut upkeep = self.upkeep.lock();
        for segment in &mut self.writer.lock().retained {
            segment.age = segment.age.saturating_add(1);
        }
        for (_, age) in &mut upkeep.reusable {
            *age += 1;
        }
        let written = self.written();
        if std::mem::replace(&mut upkeep.written_a_second_ago, written) == written {
            return self.stop_reusing(&mut upkeep);
        }
        self.remove_reusable(&mut upkeep, MAX_REUSE_AGE_SECONDS)
    }

    fn remove_reusable(&self, upkeep: &mut Upkeep, min_age: u32) -> io::Result<()> {
        let mut old = upkeep.reusable.extract_if(.., |(_, age)| *age >= min_age);
        old.try_for_each(|(name, _)| self.disk.remove(&name))
    }

    fn stop_reusing(&self, upkeep: &mut Upkeep) -> io::Result<()> {
        self.remove_reusable(upkeep, 0)?;
        let is_reused = |open: &mut Open| open.reused_bytes > open.position;
        let next = self.writer.lock().next.take_if(is_reused);
        if let Some(mut next) = next {
            next.trim()?;
            self.writer.lock().next = Some(next);
        }

        let mut writer = self.writer.lock();
        if is_reused(&mut writer.active) && self.tail() == writer.offset {
            let result = writer.active.trim();
            self.publish(&writer);
            drop(writer);
            self.admits(0, Priority::Ordinary);
            result?;
        }
        Ok(())
    }

    pub(crate) fn give_back_all_room(&self, upkeep: &mut Upkeep) -> io::Result<()> {
        self.remove_reusable(upkeep, 0)?;
        let mut writer = self.writer.lock();
        writer.next = None;
        writer.active.trim()?;
        self.disk
            .remove(&segment::name(writer.active.segment.sequence + 1))?;
        self.disk.remove(BALLAST_FILE)
    }

    /// Finishes the active segment if it can, so that a snapshot taken now lets all of it go.
    pub fn start_segment(&self) -> io::Result<()> {
        self.maintain()?;
        let mut writer = self.writer.lock();
        writer.rotate(self.synced());
        self.publish(&writer);
        Ok(())
    }

    /// Frees the room that is kept for compacting the log on a full disk.
    pub fn lend_room(&self) -> io::Result<Loan<'_>> {
        self.writer.lock().ballast = Ballast::Lent;
        let loan = Loan(self);
        self.disk.remove(BALLAST_FILE)?;
        Ok(loan)
    }

    /// The lowest offset that can be read.
    pub fn start(&self) -> Offset {
        self.writer.lock().retained[0].start
    }

    /// Drops the segments that neither replay from `checkpoint` nor a reader at `offset` needs,
    /// and the files of older logs.
    pub fn drop_before(
        &self,
        checkpoint: &Checkpoint,
        offset: Offset,
        leftovers: Leftovers,
    ) -> io::Result<()> {
        let mut upkeep = self.upkeep.lock();
        let mut writer = self.writer.lock();
        let first = writer.segment_holding(offset.min(checkpoint.offset));
        let first = first
            .unwrap_or(writer.retained[0].sequence)
            .min(checkpoint.segment);
        let dropped = writer
            .retained
            .extract_if(.., |segment| segment.sequence < first);
        let dropped: Vec<_> = dropped.collect();
        drop(writer);

        match leftovers {
            Leftovers::Remove => self.stop_reusing(&mut upkeep)?,
            Leftovers::Reuse => {
                for old in dropped.iter().filter(|old| old.age < MAX_REUSE_AGE_SECONDS) {
                    let name = segment::name(old.sequence);
                    self.disk.rename(&name, &unfinished_name(&name))?;
                    upkeep.reusable.push((unfinished_name(&name), old.age));
                }
            }
        }
        // Removing large files takes long, and the keeper must go on syncing.
        drop(upkeep);
        segment::remove_where(&*self.disk, |sequence| sequence < first)
    }
}
