//! Lua's memory: counted, limited, and recycled without a trip to the allocator.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr;

const ALIGN: usize = 8;
const CLASS_BYTES: usize = 16;
const MAX_RECYCLED_BLOCK_BYTES: usize = 512;
const CLASSES: usize = MAX_RECYCLED_BLOCK_BYTES / CLASS_BYTES + 1;
const MAX_RECYCLED_BYTES: usize = 2 * 1024 * 1024;

pub struct Heap {
    used: Cell<usize>,
    limit: Cell<usize>,
    /// Whether going over the limit fails the allocation, which raises a Lua error.
    enforced: Cell<bool>,
    /// A list of free blocks for each size class, linked through their first word.
    free: [Cell<*mut u8>; CLASSES],
    recycled: Cell<usize>,
}

impl Heap {
    pub fn new() -> Self {
        Self {
            used: Cell::new(0),
            limit: Cell::new(usize::MAX),
            enforced: Cell::new(false),
            free: [const { Cell::new(ptr::null_mut()) }; CLASSES],
            recycled: Cell::new(0),
        }
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used.get()
    }

    #[inline]
    pub fn limit(&self) -> usize {
        self.limit.get()
    }

    #[inline]
    pub fn set_limit(&self, bytes: usize) {
        self.limit.set(bytes);
    }

    #[inline]
    pub fn enforce(&self, enforced: bool) {
        self.enforced.set(enforced);
    }

    #[inline]
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.used().saturating_add(bytes) <= self.limit()
    }

    /// Allocates, resizes or frees, as `lua_Alloc` does.
    ///
    /// # Safety
    ///
    /// `block` is null, or came from this heap with `old_size` bytes and is not used again.
    #[inline]
    pub unsafe fn resize(&self, block: *mut u8, old_size: usize, new_size: usize) -> *mut u8 {
        let old_size = if block.is_null() { 0 } else { old_size };
        if new_size > old_size && !self.has_room_for(new_size - old_size) && self.enforced.get() {
            return ptr::null_mut();
        }
        self.used.set(self.used() + new_size - old_size);

        // SAFETY: the caller vouches for `block`, and a fresh block cannot overlap it.
        unsafe {
            if old_size.min(new_size) > MAX_RECYCLED_BLOCK_BYTES {
                let moved = alloc::realloc(block, layout(old_size), layout(new_size).size());
                return checked(moved, new_size);
            }
            let fresh = match new_size {
                0 => ptr::null_mut(),
                _ => self.take(new_size),
            };
            if old_size > 0 {
                if new_size > 0 {
                    ptr::copy_nonoverlapping(block, fresh, old_size.min(new_size));
                }
                self.give_back(block, old_size);
            }
            fresh
        }
    }

    /// # Safety
    ///
    /// `size` is not zero.
    #[inline]
    unsafe fn take(&self, size: usize) -> *mut u8 {
        // SAFETY: a block on a free list starts with the next one's address.
        unsafe {
            if let Some(list) = self.free.get(size.div_ceil(CLASS_BYTES))
                && !list.get().is_null()
            {
                self.recycled.set(self.recycled.get() - layout(size).size());
                return list.replace(list.get().cast::<*mut u8>().read());
            }
            checked(alloc::alloc(layout(size)), size)
        }
    }

    /// # Safety
    ///
    /// `block` came from `take(size)` and is not used again.
    #[inline]
    unsafe fn give_back(&self, block: *mut u8, size: usize) {
        // SAFETY: every block is aligned for a pointer and has room for one.
        unsafe {
            match self.free.get(size.div_ceil(CLASS_BYTES)) {
                Some(list) if self.recycled.get() < MAX_RECYCLED_BYTES => {
                    self.recycled.set(self.recycled.get() + layout(size).size());
                    block.cast::<*mut u8>().write(list.replace(block));
                }
                _ => alloc::dealloc(block, layout(size)),
            }
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for (class, list) in self.free.iter().enumerate() {
            let size = class * CLASS_BYTES;
            while !list.get().is_null() {
                // SAFETY: the list is not empty, so this is a block of its class.
                unsafe { alloc::dealloc(self.take(size), layout(size)) };
            }
        }
    }
}

#[inline]
fn layout(size: usize) -> Layout {
    Layout::from_size_align(size.next_multiple_of(CLASS_BYTES), ALIGN).expect("a size that fits")
}

/// Lua may be where it cannot raise an error, so the system running out is fatal, as elsewhere.
#[inline]
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        alloc::handle_alloc_error(layout(size));
    }
    block
}
