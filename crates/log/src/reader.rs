//! Following a log while it grows.

use std::sync::Arc;

use crate::frame::Kind;
use crate::segment::{self, Frames, Segment};
use crate::{Error, Log, Offset};

/// Reads the stream from an offset on. It holds no segment back from being dropped.
pub struct Reader {
    log: Arc<Log>,
    frames: Frames,
    offset: Offset,
}

impl Reader {
    /// Starts at any offset from [`Log::start`] to [`Log::written`].
    pub fn new(log: Arc<Log>, offset: Offset) -> Result<Self, Error> {
        let sequence = log.writer.lock().segment_holding(offset);
        let sequence = sequence.ok_or(Error::NotRetained(offset))?;
        let frames = Frames::new(Segment::open(&*log.disk, log.id, sequence)?);
        Ok(Self {
            log,
            frames,
            offset,
        })
    }

    /// The offset of the next byte to be read.
    pub fn offset(&self) -> Offset {
        self.offset
    }

    /// The next bytes, which end with a whole transaction, or none if all that is written has
    /// been read.
    pub fn read(&mut self) -> Result<&[u8], Error> {
        match self.advance() {
            Ok(0) => Ok(&[]),
            Ok(count) => Ok(self.frames.payload_end(count)),
            Err(Error::Damaged(_)) if self.offset <= self.log.start() => {
                Err(Error::NotRetained(self.offset))
            }
            Err(error) => Err(error),
        }
    }

    fn advance(&mut self) -> Result<u64, Error> {
        let offset = self.offset;
        while offset < self.log.written() {
            let sequence = self.frames.segment.sequence;
            let header = self.frames.advance(|header| header.offset <= offset)?;
            let header = header.ok_or_else(|| segment::corrupt(sequence, self.frames.position))?;
            if header.kind == Kind::Seal {
                let next = Segment::open(&*self.log.disk, self.log.id, sequence + 1)?;
                self.frames = Frames::new(next);
            } else if header.end() > offset {
                self.offset = header.end();
                return Ok(header.end() - offset);
            }
        }
        Ok(0)
    }
}
