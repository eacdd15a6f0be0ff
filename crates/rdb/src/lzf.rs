//! Expands LZF, with which the peers compress long strings.

use crate::error::{Result, ensure};
use crate::packed::Cursor;

/// A control byte up to this one starts a literal run; a larger one starts a back reference.
const MAX_LITERAL_CONTROL: usize = 31;
/// In a back reference, this length means that the next byte adds to it.
const EXTENDED_LENGTH: usize = 7;
const MIN_MATCH_BYTES: usize = 2;

/// Appends to an empty `output`, which grows with what is produced and never with what is claimed.
pub(crate) fn expand(compressed: &[u8], claimed_len: usize, output: &mut Vec<u8>) -> Result<()> {
    let mut cursor = Cursor::new(compressed);
    while !cursor.is_empty() && output.len() < claimed_len {
        let control = usize::from(cursor.byte()?);
        if control <= MAX_LITERAL_CONTROL {
            output.extend_from_slice(cursor.take(control + 1)?);
            continue;
        }

        let mut len = control >> 5;
        if len == EXTENDED_LENGTH {
            len += usize::from(cursor.byte()?);
        }
        let distance = ((control & 0x1F) << 8 | usize::from(cursor.byte()?)) + 1;
        ensure(distance <= output.len(), "a reference before the start")?;

        // A match may overlap its own output, so each pass copies only what exists by then.
        let start = output.len() - distance;
        let end = output.len() + len + MIN_MATCH_BYTES;
        while output.len() < end {
            let step = (end - output.len()).min(output.len() - start);
            output.extend_from_within(start..start + step);
        }
    }
    ensure(
        cursor.is_empty() && output.len() == claimed_len,
        "a compressed string of the wrong length",
    )
}
