//! Expands LZF, with which the peers compress long strings.

use crate::error::{Result, ensure};
use crate::packed::Cursor;

/// A control byte below this starts a literal run; any other starts a back reference.
const MAX_LITERAL_BYTES: usize = 32;
/// In a back reference, this length means that the next byte adds to it.
const EXTENDED_LENGTH: usize = 7;
const MIN_MATCH_BYTES: usize = 2;
/// Copies of a fixed size need no call, so pieces are copied in whole blocks, past their end.
const BLOCK_BYTES: usize = MAX_LITERAL_BYTES;
/// Room for the longest piece, in whole blocks.
const HEADROOM_BYTES: usize = 512;

/// Expands into `buffer`, which grows with what is produced and never with what is claimed.
pub(crate) fn expand<'a>(
    compressed: &[u8],
    claimed_len: usize,
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8]> {
    let mut cursor = Cursor::new(compressed);
    let mut end = 0;
    while !cursor.is_empty() && end < claimed_len {
        if buffer.len() < end + HEADROOM_BYTES {
            buffer.resize(end + 8 * HEADROOM_BYTES, 0);
        }

        let control = usize::from(cursor.byte()?);
        if control < MAX_LITERAL_BYTES {
            let block = cursor.peek::<BLOCK_BYTES>();
            let literal = cursor.take(control + 1)?;
            match block {
                Some(block) => buffer[end..][..BLOCK_BYTES].copy_from_slice(block),
                None => buffer[end..][..literal.len()].copy_from_slice(literal),
            }
            end += literal.len();
            continue;
        }

        let mut len = control >> 5;
        if len == EXTENDED_LENGTH {
            len += usize::from(cursor.byte()?);
        }
        let distance = ((control & 0x1F) << 8 | usize::from(cursor.byte()?)) + 1;
        ensure(distance <= end, "a reference before the start")?;

        // A match may overlap its own output, so each step counts only what existed before it.
        let match_end = end + len + MIN_MATCH_BYTES;
        while end < match_end {
            let start = end - distance;
            buffer.copy_within(start..start + BLOCK_BYTES, end);
            end = match_end.min(end + distance.min(BLOCK_BYTES));
        }
    }
    let is_exact = cursor.is_empty() && end == claimed_len;
    ensure(is_exact, "a compressed string of the wrong length")?;
    Ok(&buffer[..end])
}
