//! Shared, copy-on-write byte buffers behind a single word.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering, fence};

use minium_allocator::Compactor;

use crate::buffer::Buffer;
use crate::prefetch::prefetch_lines;

/// Allocations grow in steps of this many bytes, so most edits skip the allocator.
const GRAIN_BYTES: usize = 16;

#[repr(C)]
struct Header {
    owners: AtomicU32,
    len: u32,
}

/// Bytes that clones share until one of them writes.
pub(crate) struct Page(NonNull<Header>);

// SAFETY: shared bytes are never written, and the count of owners is atomic.
unsafe impl Send for Page {}
// SAFETY: as above.
unsafe impl Sync for Page {}

impl Page {
    /// What an allocation holds besides the bytes.
    pub(crate) const HEADER_BYTES: usize = size_of::<Header>();

    pub(crate) fn zeroed(len: usize) -> Self {
        let layout = Self::layout(len);
        // SAFETY: the layout is never empty, and has room for the header and `len` bytes.
        unsafe {
            let page = Self::allocated(alloc::alloc_zeroed(layout), layout);
            page.0.write(Header {
                owners: AtomicU32::new(1),
                len: len as u32,
            });
            page
        }
    }

    pub(crate) fn new(bytes: &[u8]) -> Self {
        let layout = Self::layout(bytes.len());
        // SAFETY: the layout is never empty, and has room for the header and the bytes.
        unsafe {
            let page = Self::allocated(alloc::alloc(layout), layout);
            page.0.write(Header {
                owners: AtomicU32::new(1),
                len: bytes.len() as u32,
            });
            ptr::copy_nonoverlapping(bytes.as_ptr(), page.data(), bytes.len());
            page
        }
    }

    /// Starts loading the first `lines` cache lines, without touching the page.
    #[inline]
    pub(crate) fn prefetch(&self, lines: usize) {
        prefetch_lines(self.0.as_ptr(), lines);
    }

    /// Moves the bytes if they lie in a sparse page of memory, unless a clone shares them.
    pub(crate) fn compact(&mut self, compactor: &mut Compactor) {
        if self.header().owners.load(Ordering::Acquire) == 1
            // SAFETY: the page is a live allocation.
            && unsafe { compactor.should_move(self.0.as_ptr().cast(), self.memory_usage()) }
        {
            *self = Self::new(self.bytes());
        }
    }

    pub(crate) fn memory_usage(&self) -> usize {
        Self::layout(self.bytes().len()).size()
    }

    fn allocated(memory: *mut u8, layout: Layout) -> Self {
        Self(NonNull::new(memory.cast()).unwrap_or_else(|| alloc::handle_alloc_error(layout)))
    }

    #[inline]
    fn layout(len: usize) -> Layout {
        assert!(u32::try_from(len).is_ok(), "a page holds under 4 GB");
        let size = (size_of::<Header>() + len).next_multiple_of(GRAIN_BYTES);
        Layout::from_size_align(size, align_of::<Header>()).expect("a size under 4 GB")
    }

    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: the header is initialised, and lives as long as any owner.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn data(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    fn unshare(&mut self) {
        if self.header().owners.load(Ordering::Acquire) != 1 {
            *self = Self::new(self.bytes());
        }
    }

    /// Sets the length of an unshared page. New bytes are zero.
    #[inline]
    fn resize(&mut self, len: usize) {
        let old_len = self.bytes().len();
        let (old, new) = (Self::layout(old_len), Self::layout(len));
        // SAFETY: this is the only owner, `old` is the allocation's layout, and `new` holds `len`.
        unsafe {
            if old != new {
                let memory = alloc::realloc(self.0.as_ptr().cast(), old, new.size());
                ptr::write(self, Self::allocated(memory, new));
            }
            if len > old_len {
                self.data().add(old_len).write_bytes(0, len - old_len);
            }
            self.0.as_mut().len = len as u32;
        }
    }
}

impl Buffer for Page {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: `len` initialised bytes follow the header.
        unsafe { slice::from_raw_parts(self.data(), self.header().len as usize) }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.unshare();
        // SAFETY: as in `bytes`, and this is now the only owner.
        unsafe { slice::from_raw_parts_mut(self.data(), self.header().len as usize) }
    }

    #[inline]
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let old_len = self.bytes().len();
        let new_len = old_len - self.bytes()[range.clone()].len() + len;
        self.unshare();
        if new_len > old_len {
            self.resize(new_len);
        }
        if new_len != old_len {
            self.bytes_mut()
                .copy_within(range.end..old_len, range.start + len);
        }
        if new_len < old_len {
            self.resize(new_len);
        }
        &mut self.bytes_mut()[range.start..][..len]
    }
}

impl Default for Page {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Clone for Page {
    fn clone(&self) -> Self {
        if self.header().owners.fetch_add(1, Ordering::Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
        Self(self.0)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if self.header().owners.fetch_sub(1, Ordering::Release) == 1 {
            fence(Ordering::Acquire);
            let layout = Self::layout(self.bytes().len());
            // SAFETY: this was the last owner, and `layout` is the allocation's.
            unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout) }
        }
    }
}
