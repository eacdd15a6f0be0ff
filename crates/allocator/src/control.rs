//! Questions and orders for jemalloc.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr;

use tikv_jemalloc_sys as jemalloc;

use crate::MAX_SMALL_BYTES;

/// A slab is worth emptying when more than one in this many of its blocks is free.
const SPARSE_ONE_IN: usize = 16;

/// The allocator's own account of its memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// In blocks that are in use.
    pub allocated: usize,
    /// In pages that hold such blocks.
    pub active: usize,
    /// In all pages that the allocator has touched and not given back.
    pub resident: usize,
    /// In the allocator's own records, which are resident too.
    pub metadata: usize,
}

impl Usage {
    /// The gaps between blocks, which only moving blocks can close.
    pub fn fragmented(self) -> usize {
        self.active.saturating_sub(self.allocated)
    }

    /// The free pages that [`purge`] would give back.
    pub fn purgeable(self) -> usize {
        self.resident.saturating_sub(self.active + self.metadata)
    }
}

/// Takes some tens of microseconds.
pub fn usage() -> Usage {
    // SAFETY: each name has the type given. Writing "epoch" refreshes the statistics.
    unsafe {
        exchange::<u64, u64>(c"epoch", Some(1));
        Usage {
            allocated: exchange::<(), _>(c"stats.allocated", None),
            active: exchange::<(), _>(c"stats.active", None),
            resident: exchange::<(), _>(c"stats.resident", None),
            metadata: exchange::<(), _>(c"stats.metadata", None),
        }
    }
}

/// Gives all free pages back to the system now.
pub fn purge() {
    // Arena 4096 stands for all of them.
    let (name, null) = (c"arena.4096.purge", ptr::null_mut());
    // SAFETY: this control neither reads nor writes a value.
    unsafe { jemalloc::mallctl(name.as_ptr(), null, ptr::null_mut(), null, 0) };
}

/// jemalloc's full statistics, as text.
pub fn report() -> Vec<u8> {
    extern "C" fn append(report: *mut c_void, text: *const c_char) {
        // SAFETY: `report` is the vector below, and jemalloc passes a C string.
        unsafe { (*report.cast::<Vec<u8>>()).extend(CStr::from_ptr(text).to_bytes()) }
    }

    let mut report = Vec::<u8>::new();
    // SAFETY: the callback is used only during this call.
    unsafe { jemalloc::malloc_stats_print(Some(append), (&raw mut report).cast(), ptr::null()) };
    report
}

/// Finds the blocks that keep mostly empty pages resident. While it lives, its thread allocates
/// past its cache, so a copy of such a block fills the oldest gap and the original is truly freed.
pub struct Compactor {
    /// The control that describes a block's slab, looked up once.
    query: [usize; 3],
    /// How many blocks were worth moving, and how many were not.
    pub hits: u64,
    pub misses: u64,
    /// The size of those worth moving.
    pub moved_bytes: usize,
    on_this_thread: PhantomData<*const ()>,
}

impl Compactor {
    /// `None` unless [`crate::Allocator`] is the global allocator.
    pub fn begin() -> Option<Self> {
        let name = c"experimental.utilization.batch_query";
        let (mut query, mut len) = ([0; 3], 3);
        // SAFETY: jemalloc writes at most `len` numbers.
        let known =
            unsafe { jemalloc::mallctlnametomib(name.as_ptr(), query.as_mut_ptr(), &mut len) };
        if known != 0 || crate::used_bytes() == 0 {
            return None;
        }
        use_thread_cache(false);
        Some(Self {
            query,
            hits: 0,
            misses: 0,
            moved_bytes: 0,
            on_this_thread: PhantomData,
        })
    }

    /// Whether the caller should replace this block of `size` bytes with a copy.
    ///
    /// # Safety
    /// `block` points into a live allocation from the global allocator.
    pub unsafe fn should_move(&mut self, mut block: *const u8, size: usize) -> bool {
        // The slab's free blocks, all its blocks, and its bytes.
        let mut slab = [0usize; 3];
        // Larger blocks have pages of their own, which they give back whole.
        if size <= MAX_SMALL_BYTES {
            // SAFETY: the control takes one pointer that jemalloc knows, and gives three numbers.
            unsafe {
                jemalloc::mallctlbymib(
                    self.query.as_ptr(),
                    self.query.len(),
                    slab.as_mut_ptr().cast(),
                    &mut size_of_val(&slab),
                    (&raw mut block).cast(),
                    size_of_val(&block),
                );
            }
        }
        let is_sparse = slab[0] * SPARSE_ONE_IN > slab[1];
        if is_sparse {
            self.hits += 1;
            self.moved_bytes += size;
        } else {
            self.misses += 1;
        }
        is_sparse
    }
}

impl Drop for Compactor {
    fn drop(&mut self) {
        use_thread_cache(true);
    }
}

fn use_thread_cache(enabled: bool) {
    // SAFETY: this control is a boolean.
    unsafe { exchange::<bool, bool>(c"thread.tcache.enabled", Some(enabled)) };
}

/// Reads a control, and then writes it if there is a `new` value.
///
/// # Safety
/// The control has these types.
unsafe fn exchange<New, Old: Default>(name: &CStr, mut new: Option<New>) -> Old {
    let mut old = Old::default();
    let (new, new_len) = match &mut new {
        Some(new) => (ptr::from_mut(new).cast(), size_of::<New>()),
        None => (ptr::null_mut(), 0),
    };
    // SAFETY: both pointers come with the sizes of their values.
    unsafe {
        let old = (&raw mut old).cast();
        jemalloc::mallctl(name.as_ptr(), old, &mut size_of::<Old>(), new, new_len);
    }
    old
}
