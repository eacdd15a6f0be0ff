//! The structures that hold the data: entries, the key table and the value types.
//!
//! A small collection is packed into the same allocation as its key. A large one lives behind a
//! pointer, in pages that clones share until one side writes, so a snapshot copies it in an
//! instant and reads it with no lock held.

mod batch;
mod bucket;
mod buffer;
mod collection;
mod deadlines;
mod directory;
mod entry;
mod hashing;
mod packed;
mod page;
mod paged_map;
mod popcount;
mod prefetch;
mod shared_map;
mod sorted_runs;
mod table;
mod text;

pub mod hash;
pub mod list;
pub mod set;
pub mod sorted_set;
pub mod stream;

pub use batch::{Batch, Repeated};
pub use collection::{Collection, Edit, ValueType, View};
pub use deadlines::{Deadlines, Expiring};
pub use entry::{Entry, USAGE_BITS};
pub use hash::Hash;
pub use hashing::hash_bytes;
pub use list::List;
pub use popcount::count_ones;
pub use prefetch::Hint;
pub use set::Set;
pub use sorted_set::SortedSet;
pub use stream::Stream;
pub use table::{TAG_COUNT, Table, Tag};
pub use text::{Bytes, Text};

/// Milliseconds since the Unix epoch.
pub type UnixMillis = i64;
