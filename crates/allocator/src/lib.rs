//! jemalloc as the global allocator, tuned for many small entries.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{CStr, c_int};
use std::ptr;

use tikv_jemalloc_sys as jemalloc;

/// What every size class guarantees, even when classes are only 8 bytes apart.
const NATURAL_ALIGN: usize = 8;

/// Blocks up to this size come from slabs, and cannot grow in place.
const MAX_SMALL_BYTES: usize = 14 * 1024;

/// Huge pages spare a TLB miss on nearly every lookup. Freed pages go back within a second.
#[cfg(target_os = "linux")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &[u8; 71] =
    b"thp:always,background_thread:true,dirty_decay_ms:1000,muzzy_decay_ms:0\0";

pub struct Allocator;

#[inline]
fn flags(layout: Layout) -> c_int {
    if layout.align() > NATURAL_ALIGN {
        jemalloc::MALLOCX_ALIGN(layout.align())
    } else {
        0
    }
}

// SAFETY: each call passes jemalloc the size and alignment that the block was or will be given.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller promises a size above zero.
        unsafe {
            match flags(layout) {
                0 => jemalloc::malloc(layout.size()).cast(),
                flags => jemalloc::mallocx(layout.size(), flags).cast(),
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller promises a size above zero.
        unsafe { jemalloc::mallocx(layout.size(), flags(layout) | jemalloc::MALLOCX_ZERO).cast() }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller promises that the block is ours and has this layout.
        unsafe { jemalloc::sdallocx(block.cast(), layout.size(), flags(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the block is ours, and a size above zero. A block may
        // be freed with any size of its class.
        unsafe {
            let flags = flags(layout);
            if size.max(layout.size()) > MAX_SMALL_BYTES {
                return jemalloc::rallocx(block.cast(), size, flags).cast();
            }
            // `rallocx` looks the block's size up, which misses the cache. We know it.
            if jemalloc::nallocx(size, flags) == jemalloc::nallocx(layout.size(), flags) {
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

/// The allocator's own account of its memory, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// In blocks that are in use.
    pub allocated: usize,
    /// In pages that hold such blocks.
    pub active: usize,
    /// In all pages that the allocator has touched and not given back.
    pub resident: usize,
}

pub fn usage() -> Usage {
    let mut epoch = 1u64;
    // SAFETY: "epoch" takes a u64, and writing it refreshes the statistics.
    unsafe {
        let (old, old_len) = (ptr::null_mut(), ptr::null_mut());
        jemalloc::mallctl(
            c"epoch".as_ptr(),
            old,
            old_len,
            (&raw mut epoch).cast(),
            size_of::<u64>(),
        );
    }
    Usage {
        allocated: statistic(c"stats.allocated"),
        active: statistic(c"stats.active"),
        resident: statistic(c"stats.resident"),
    }
}

fn statistic(name: &CStr) -> usize {
    let (mut value, mut len) = (0usize, size_of::<usize>());
    // SAFETY: jemalloc writes at most `len` bytes.
    unsafe {
        jemalloc::mallctl(
            name.as_ptr(),
            (&raw mut value).cast(),
            &mut len,
            ptr::null_mut(),
            0,
        )
    };
    value
}
