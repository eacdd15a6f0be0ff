//! Keeps huge pages from filling in the memory that was given back.
//!
//! Linux turns any 2 MB range with one live page into a huge page, sooner or later. So new ones are
//! forbidden while much more is resident than the allocator knows of. Those that exist stay.

use minium_allocator::Usage;

use super::report::kernel_figure;

const TOLERATED_ONE_IN: usize = 16;
/// Each thread's heap ends in a huge page that is partly used, and so do the allocator's records.
const TOLERATED_BYTES_PER_THREAD: usize = 4 << 20;
/// Those that allocate besides the workers.
const OTHER_THREADS: usize = 3;

pub(super) fn regulate(usage: Usage, workers: usize) {
    let Some(resident) = kernel_figure("/proc/self/status", "RssAnon:") else {
        return;
    };
    let tolerated = (usage.resident / TOLERATED_ONE_IN)
        .max((workers + OTHER_THREADS) * TOLERATED_BYTES_PER_THREAD);
    forbid(resident > usage.resident + tolerated);
}

#[cfg(target_os = "linux")]
fn forbid(forbidden: bool) {
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};
    static AT_STARTUP: std::sync::OnceLock<bool> = std::sync::OnceLock::new();

    // Whoever started the process may have forbidden them for good. A sandbox may refuse either call.
    if let Ok(current) = transparent_huge_pages_are_disabled()
        && !AT_STARTUP.get_or_init(|| current)
        && current != forbidden
    {
        let _ = disable_transparent_huge_pages(forbidden);
    }
}

#[cfg(not(target_os = "linux"))]
fn forbid(_: bool) {}
