//! Cache prefetch hints.

#![allow(unsafe_code)]

pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// Starts loading the cache line at `address`, which need not be valid.
#[inline]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes nothing that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// Starts loading `lines` cache lines from `address` on.
#[inline]
pub(crate) fn prefetch_lines<T>(address: *const T, lines: usize) {
    for line in 0..lines {
        prefetch(address.wrapping_byte_add(line * CACHE_LINE_BYTES));
    }
}

/// Memory that will be needed soon. It is never read through this, so it may have been freed.
#[derive(Clone, Copy, Debug)]
pub struct Hint(usize);

impl Hint {
    #[inline]
    pub fn of<T>(address: *const T) -> Self {
        Self(address.addr())
    }

    #[inline]
    pub fn prefetch(self, lines: usize) {
        prefetch_lines(std::ptr::without_provenance::<u8>(self.0), lines);
    }
}
