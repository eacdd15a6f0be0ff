//! A segment file: a header, then frames.
//!
//! ```text
//! "MINIUMLG" (8) | log id (8) | sequence number (8) | salt (8) | format version (4) | CRC (4)
//! ```

use std::io::{self, ErrorKind};
use std::sync::Arc;

use memchr::memmem;

use crate::disk::unfinished_name;
use crate::frame::{self, HEADER_BYTES, Header};
use crate::{Damage, Disk, Error, File, Offset};

const MAGIC: u64 = u64::from_le_bytes(*b"MINIUMLG");
const VERSION: u32 = 1;
pub(crate) const FIRST_FRAME: u64 = HEADER_BYTES as u64;
/// The bit of the salt that is set if the file held another segment before.
const REUSED: u64 = 1;
const READ_AHEAD_BYTES: u64 = 256 << 10;

#[derive(Clone)]
pub(crate) struct Segment {
    pub sequence: u64,
    pub salt: u64,
    pub file: Arc<dyn File>,
}

impl Segment {
    /// Makes a durable segment with no frames, out of the file `reused` if there is one.
    pub fn create(
        disk: &dyn Disk,
        log_id: u64,
        sequence: u64,
        salt: u64,
        reused: Option<&str>,
    ) -> io::Result<Self> {
        let name = name(sequence);
        let salt = salt & !REUSED | reused.map_or(0, |_| REUSED);
        let unfinished = reused.map_or_else(|| unfinished_name(&name), str::to_owned);
        let file = match reused {
            Some(reused) => disk.edit(reused)?,
            None => disk.create(&unfinished)?,
        };
        file.write_at(
            0,
            &frame::encode_words([MAGIC, log_id, sequence, salt], VERSION),
        )?;
        file.sync()?;
        disk.rename(&unfinished, &name)?;
        disk.sync()?;
        Ok(Self {
            sequence,
            salt,
            file,
        })
    }

    /// Opens a segment for reading.
    pub fn open(disk: &dyn Disk, log_id: u64, sequence: u64) -> Result<Self, Error> {
        let name = name(sequence);
        let file = match disk.open(&name) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Damage::Missing { file: name }.into());
            }
            other => other?,
        };
        let mut header = [0; HEADER_BYTES];
        file.read_at(0, &mut header)?;
        match frame::decode_words(&header) {
            Some(([MAGIC, ..], version)) if version != VERSION => Err(Error::Version {
                file: name,
                version,
            }),
            Some(([MAGIC, id, number, salt], _)) if (id, number) == (log_id, sequence) => {
                Ok(Self {
                    sequence,
                    salt,
                    file,
                })
            }
            Some(_) => Err(Damage::Foreign { file: name }.into()),
            None => Err(corrupt(sequence, 0).into()),
        }
    }

    /// Like [`Self::open`], for a segment that nothing depends on.
    pub fn open_if_sound(disk: &dyn Disk, log_id: u64, sequence: u64) -> io::Result<Option<Self>> {
        match Self::open(disk, log_id, sequence) {
            Ok(segment) => Ok(Some(segment)),
            Err(Error::Io(error)) => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// Whether what lies beyond the last frame may be left over from an earlier use of the file.
    pub fn is_reused(&self) -> bool {
        self.salt & REUSED != 0
    }

    /// The offset of the first frame.
    pub fn start(&self) -> io::Result<Option<Offset>> {
        let mut header = [0; HEADER_BYTES];
        self.file.read_at(FIRST_FRAME, &mut header)?;
        Ok(Header::decode(&header, self.salt).map(|header| header.offset))
    }

    /// Every sound frame header from `position` on, whatever lies between them.
    pub fn search(&self, mut position: u64, mut found: impl FnMut(Header)) -> io::Result<()> {
        let salt = self.salt.to_le_bytes();
        let size = self.file.size()?;
        let step = READ_AHEAD_BYTES.min(size.saturating_sub(position));
        let mut window = vec![0; step as usize + HEADER_BYTES];
        while position < size {
            let count = self.file.read_at(position, &mut window)?;
            memmem::find_iter(&window[..count], &salt)
                .filter_map(|at| Header::decode(&window[at..count], self.salt))
                .for_each(&mut found);
            position += step;
        }
        Ok(())
    }
}

/// Reads the frames of a segment in order.
pub(crate) struct Frames {
    pub segment: Segment,
    /// Where the next frame starts in the file.
    pub position: u64,
    buffer: Vec<u8>,
    /// Where `position` lies in the buffer.
    cursor: usize,
    payload_len: usize,
}

impl Frames {
    pub fn new(segment: Segment) -> Self {
        Self {
            segment,
            position: FIRST_FRAME,
            buffer: Vec::new(),
            cursor: 0,
            payload_len: 0,
        }
    }

    /// Steps over the next frame, if it is sound and `fits`.
    pub fn advance(&mut self, fits: impl Fn(&Header) -> bool) -> io::Result<Option<Header>> {
        // What was read ahead may be older than the frame, so only a fresh read can say no.
        let mut header = self.buffered();
        if header.is_none() {
            self.fill(READ_AHEAD_BYTES)?;
            if let Some(claimed) = Header::decode(&self.buffer, self.segment.salt)
                && FIRST_FRAME + claimed.length > READ_AHEAD_BYTES
            {
                self.fill(FIRST_FRAME + claimed.length)?;
            }
            header = self.buffered();
        }
        let Some(header) = header.filter(fits) else {
            return Ok(None);
        };
        self.payload_len = header.length as usize;
        self.cursor += HEADER_BYTES + self.payload_len;
        self.position += FIRST_FRAME + header.length;
        Ok(Some(header))
    }

    /// The last `count` bytes of the payload that [`Self::advance`] has just stepped over.
    pub fn payload_end(&self, count: u64) -> &[u8] {
        &self.buffer[self.cursor - self.payload_len.min(count as usize)..self.cursor]
    }

    fn buffered(&self) -> Option<Header> {
        let bytes = &self.buffer[self.cursor..];
        let header = Header::decode(bytes, self.segment.salt)?;
        let payload = bytes[HEADER_BYTES..].get(..header.length as usize)?;
        (frame::checksum(payload) == header.payload_checksum).then_some(header)
    }

    fn fill(&mut self, wanted: u64) -> io::Result<()> {
        let left = self.segment.file.size()?.saturating_sub(self.position);
        self.cursor = 0;
        self.buffer.resize(wanted.min(left) as usize, 0);
        let count = self.segment.file.read_at(self.position, &mut self.buffer)?;
        self.buffer.truncate(count);
        Ok(())
    }
}

pub(crate) fn name(sequence: u64) -> String {
    format!("minium-{sequence:08}.log")
}

fn sequence_of(name: &str) -> Option<u64> {
    let digits = name.strip_prefix("minium-")?.strip_suffix(".log")?;
    digits
        .parse()
        .ok()
        .filter(|&sequence| self::name(sequence) == name)
}

/// Whether a file of this name is part of a log.
pub fn is_segment(name: &str) -> bool {
    sequence_of(name).is_some()
}

/// The sequence numbers in the folder, in order.
pub(crate) fn list(disk: &dyn Disk) -> io::Result<Vec<u64>> {
    let mut sequences: Vec<_> = disk
        .list()?
        .iter()
        .filter_map(|name| sequence_of(name))
        .collect();
    sequences.sort_unstable();
    Ok(sequences)
}

pub(crate) fn remove_where(disk: &dyn Disk, unwanted: impl Fn(u64) -> bool) -> io::Result<()> {
    let mut sequences = list(disk)?
        .into_iter()
        .filter(|&sequence| unwanted(sequence));
    sequences.try_for_each(|sequence| disk.remove(&name(sequence)))
}

/// Removes all files of a log that is not open.
pub fn remove_log(disk: &dyn Disk) -> io::Result<()> {
    disk.remove(crate::writer::BALLAST_FILE)?;
    remove_where(disk, |_| true)
}

pub(crate) fn corrupt(sequence: u64, position: u64) -> Damage {
    Damage::Corrupt {
        file: name(sequence),
        position,
    }
}
