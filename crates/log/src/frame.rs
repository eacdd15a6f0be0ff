//! A frame: what one write adds to a segment.
//!
//! ```text
//! salt (8) | offset (8) | synced (8) | length (7) | kind (1) | payload CRC (4) | CRC (4) | payload
//! ```
//!
//! The salt is random for each segment. It tells frames from what a reused file held before, and
//! from values that were made to look like frames.

use crate::Offset;

pub(crate) const HEADER_BYTES: usize = 40;
const CHECKED_BYTES: usize = HEADER_BYTES - size_of::<u32>();
const KIND_SHIFT: u32 = 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Whole transactions, or none if the frame is only there to record `synced`.
    Data,
    /// The log goes on in the next segment, whose file is already durable.
    Seal,
    /// The process shut down in good order.
    Close,
}

#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub kind: Kind,
    /// Where the payload starts in the stream.
    pub offset: Offset,
    /// How much of the stream was synced when the frame was written.
    pub synced: Offset,
    pub length: u64,
    pub payload_checksum: u32,
}

impl Header {
    pub fn new(kind: Kind, offset: Offset, synced: Offset, payload: &[u8]) -> Self {
        Self {
            kind,
            offset,
            synced,
            length: payload.len() as u64,
            payload_checksum: checksum(payload),
        }
    }

    pub fn end(&self) -> Offset {
        self.offset + self.length
    }

    pub fn encode(&self, salt: u64) -> [u8; HEADER_BYTES] {
        let length_and_kind = self.length | (self.kind as u64) << KIND_SHIFT;
        encode_words(
            [salt, self.offset, self.synced, length_and_kind],
            self.payload_checksum,
        )
    }

    pub fn decode(bytes: &[u8], salt: u64) -> Option<Self> {
        let ([found_salt, offset, synced, length_and_kind], payload_checksum) =
            decode_words(bytes)?;
        let kinds = [Kind::Data, Kind::Seal, Kind::Close];
        let length = length_and_kind & ((1 << KIND_SHIFT) - 1);
        (found_salt == salt && offset.checked_add(length).is_some()).then_some(Self {
            kind: *kinds.get((length_and_kind >> KIND_SHIFT) as usize)?,
            offset,
            synced,
            length,
            payload_checksum,
        })
    }
}

/// CRC-32C.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The layout that the headers of frames and segments share.
pub(crate) fn encode_words(words: [u64; 4], half_word: u32) -> [u8; HEADER_BYTES] {
    let mut bytes = [0; HEADER_BYTES];
    let (slots, _) = bytes.as_chunks_mut();
    for (slot, word) in slots
        .iter_mut()
        .zip(words.into_iter().chain([half_word.into()]))
    {
        *slot = word.to_le_bytes();
    }
    let sum = checksum(&bytes[..CHECKED_BYTES]);
    bytes[CHECKED_BYTES..].copy_from_slice(&sum.to_le_bytes());
    bytes
}

pub(crate) fn decode_words(bytes: &[u8]) -> Option<([u64; 4], u32)> {
    let bytes = bytes.get(..HEADER_BYTES)?;
    let word = |index: usize| u64::from_le_bytes(bytes.as_chunks().0[index]);
    let (half_word, sum) = (word(4) as u32, (word(4) >> u32::BITS) as u32);
    (sum == checksum(&bytes[..CHECKED_BYTES])).then(|| (std::array::from_fn(word), half_word))
}
