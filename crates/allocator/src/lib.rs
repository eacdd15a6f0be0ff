//! jemalloc as the global allocator, tuned for many small entries.

#![allow(unsafe_code)]

mod control;
mod ledger;

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_void};
use std::ptr;

use tikv_jemalloc_sys as jemalloc;

pub use self::control::{Compactor, Usage, purge, report, usage};
pub use self::ledger::{
    Exemption, exempt_bytes, settle, settled_bytes, thread_balance, used_bytes,
};
use self::ledger::{block_bytes, record, size_class};

/// What every size class guarantees, even when classes are only 8 bytes apart.
const NATURAL_ALIGN: usize = 8;

/// Blocks up to this size come from slabs, and cannot grow in place.
pub(crate) const MAX_SMALL_BYTES: usize = 14 * 1024;

/// Huge pages spare a TLB miss on nearly every lookup. Freed pages go back within a second.
/// By default a power of two gets slabs of one page, whose records take 3% on top.
#[cfg(target_os = "linux")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &c"thp:always,background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0,\
    slab_sizes:16-16:2|32-32:4|64-64:4|128-128:4|256-256:4|512-512:4|1024-1024:4|2048-2048:4|\
    4096-4096:4"
    .to_bytes_with_nul()[0];

pub struct Allocator;

#[inline]
fn flags(layout: Layout) -> c_int {
    if layout.align() > NATURAL_ALIGN {
        jemalloc::MALLOCX_ALIGN(layout.align())
    } else {
        0
    }
}

#[inline]
fn recorded(block: *mut c_void, added_bytes: isize) -> *mut u8 {
    if !block.is_null() {
        record(added_bytes);
    }
    block.cast()
}

// SAFETY: each call passes jemalloc the size and alignment that the block was or will be given.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller promises a size above zero.
        let block = unsafe {
            match flags(layout) {
                0 => jemalloc::malloc(layout.size()),
                flags => jemalloc::mallocx(layout.size(), flags),
            }
        };
        recorded(block, block_bytes(layout.size()))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller promises a size above zero.
        let block =
            unsafe { jemalloc::mallocx(layout.size(), flags(layout) | jemalloc::MALLOCX_ZERO) };
        recorded(block, block_bytes(layout.size()))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        record(-block_bytes(layout.size()));
        // SAFETY: the caller promises that the block is ours and has this layout.
        unsafe { jemalloc::sdallocx(block.cast(), layout.size(), flags(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block is ours, and a size above zero. A block may
        // be freed with any size of its class.
        unsafe {
            if size.max(layout.size()) > MAX_SMALL_BYTES {
                let growth = block_bytes(size) - block_bytes(layout.size());
                return recorded(jemalloc::rallocx(block.cast(), size, flags(layout)), growth);
            }
            // `rallocx` looks the block's size up, which misses the cache. We know it.
            if size_class(size) == size_class(layout.size()) {
                return block;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
