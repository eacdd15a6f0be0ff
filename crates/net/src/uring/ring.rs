//! The queues shared with the kernel, and the buffers that it receives into.
#![allow(unsafe_code)]

use std::io;
use std::mem;
use std::os::fd::RawFd;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use std::time::Duration;

use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};

use crate::Chunk;
use crate::buffers::Pool;

const SUBMISSIONS: u32 = 256;
const COMPLETIONS: u32 = 2048;

/// Keeps a timeout within what the kernel can add to its clock.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) const BUFFERS: usize = 256;
/// The kernel goes round all buffers on offer, so more than a turn needs only waste memory and cache.
const FIRST_BUFFERS: usize = 16;
const BUFFER_GROUP: u16 = 0;

/// The kernel's `io_uring_buf`.
#[derive(Default)]
#[repr(C)]
struct Offer {
    address: AtomicU64,
    len: AtomicU32,
    id: AtomicU16,
    /// Meaningful in the first entry only.
    tail: AtomicU16,
}

/// Aligned for the largest page size in use.
#[repr(C, align(65536))]
struct Offers([Offer; BUFFERS]);

/// A request that points at no memory of the caller's.
pub(super) enum Request {
    /// Completes with a chunk whenever bytes arrive.
    Receive(RawFd),
    /// Completes whenever the descriptor is signalled as readable.
    WatchReadable(RawFd),
    AwaitWritable(RawFd),
    /// Ends the request with this tag, if there is one.
    Cancel(u64),
}

pub(super) struct Completion {
    pub tag: u64,
    /// A count, or a negated error number.
    pub result: i32,
    /// Whether the request will complete again.
    pub more: bool,
    pub chunk: Option<Chunk>,
}

pub(super) struct Ring {
    ring: IoUring,
    offers: Box<Offers>,
    tail: u16,
    /// The buffers on offer, by id. A filled one leaves as a chunk, and another takes its id, so
    /// chunks on loan never leave the kernel short.
    buffers: Vec<Box<[u8]>>,
    vacant: Vec<u16>,
    /// Unsubmitted sends may point at freed memory after a failure, so it is final.
    failed: bool,
}

impl Ring {
    /// Needs Linux 6.1. Nothing can be submitted before [`Self::enable`].
    pub fn new() -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_submit_all()
            .setup_r_disabled()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        let offers = Box::new(Offers(std::array::from_fn(|_| Offer::default())));
        let address = offers.0.as_ptr() as u64;
        // SAFETY: `offers` is page-aligned, has `BUFFERS` entries, and is unregistered on drop.
        unsafe {
            ring.submitter().register_buf_ring_with_flags(
                address,
                BUFFERS as u16,
                BUFFER_GROUP,
                0,
            )?;
        }
        Ok(Self {
            ring,
            offers,
            tail: 0,
            buffers: Vec::new(),
            vacant: Vec::new(),
            failed: false,
        })
    }

    /// Ties the ring to the calling thread.
    pub fn enable(&self) -> io::Result<()> {
        self.ring.submitter().register_enable_rings()
    }

    /// Replaces the buffers that have left as chunks, and offers twice as many if all have.
    pub fn refill(&mut self, pool: &mut Pool) {
        let count = self.buffers.len();
        if self.vacant.len() == count && count < BUFFERS {
            let more = (2 * count).max(FIRST_BUFFERS);
            self.buffers.resize(more, Box::default());
            self.vacant.extend(count as u16..more as u16);
        }
        for id in self.vacant.drain(..) {
            let buffer = &mut self.buffers[usize::from(id)];
            *buffer = pool.take_chunk();
            let offer = &self.offers.0[usize::from(self.tail) % BUFFERS];
            offer.address.store(buffer.as_mut_ptr() as u64, Relaxed);
            offer.len.store(buffer.len() as u32, Relaxed);
            offer.id.store(id, Relaxed);
            self.tail = self.tail.wrapping_add(1);
        }
        self.offers.0[0].tail.store(self.tail, Release);
    }

    pub fn request(&mut self, tag: u64, request: Request) -> io::Result<()> {
        let entry = match request {
            Request::Receive(fd) => opcode::RecvMulti::new(Fd(fd), BUFFER_GROUP).build(),
            Request::WatchReadable(fd) => opcode::PollAdd::new(Fd(fd), libc::POLLIN as u32)
                .multi(true)
                .build(),
            Request::AwaitWritable(fd) => {
                opcode::PollAdd::new(Fd(fd), libc::POLLOUT as u32).build()
            }
            Request::Cancel(target) => opcode::AsyncCancel::new(target).build(),
        };
        // SAFETY: these requests write only to buffers on offer, which `self` owns.
        unsafe { self.push(&entry.user_data(tag)) }
    }

    /// Queues a send that never waits, so it is over when [`Self::enter`] returns. It posts a
    /// completion only if it falls short; one that succeeds does not end the wait.
    ///
    /// # Safety
    ///
    /// `bytes` must stay in place until `enter` has returned or any call has failed.
    pub unsafe fn send(&mut self, tag: u64, fd: RawFd, bytes: &[u8]) -> io::Result<()> {
        let entry = opcode::Send::new(Fd(fd), bytes.as_ptr(), bytes.len() as u32)
            .flags(libc::MSG_DONTWAIT | libc::MSG_WAITALL | libc::MSG_NOSIGNAL)
            .build()
            .flags(squeue::Flags::SKIP_SUCCESS);
        // SAFETY: the caller keeps `bytes` for as long as the kernel may read them.
        unsafe { self.push(&entry.user_data(tag)) }
    }

    /// # Safety
    ///
    /// The memory that `entry` points at must outlive the request.
    unsafe fn push(&mut self, entry: &squeue::Entry) -> io::Result<()> {
        // SAFETY: passed on to the caller.
        while unsafe { self.ring.submission().push(entry) }.is_err() {
            self.enter(Some(Duration::ZERO))?;
        }
        Ok(())
    }

    /// Submits every queued request, and waits for a completion or the timeout.
    pub fn enter(&mut self, mut timeout: Option<Duration>) -> io::Result<()> {
        if self.failed {
            return Err(io::Error::other("the io_uring has failed"));
        }
        loop {
            if let Err(error) = self.enter_once(timeout)
                && !matches!(
                    error.raw_os_error(),
                    Some(libc::ETIME | libc::EINTR | libc::EAGAIN | libc::EBUSY)
                )
            {
                self.failed = true;
                return Err(error);
            }
            if self.ring.submission().is_empty() {
                return Ok(());
            }
            timeout = Some(Duration::ZERO);
        }
    }

    fn enter_once(&mut self, timeout: Option<Duration>) -> io::Result<usize> {
        let queued = self.ring.submission().len() as u32;
        let submitter = self.ring.submitter();
        match timeout {
            None => submitter.submit_and_wait(1),
            // SAFETY: no argument is passed, and `push` vouches for the queued entries.
            Some(Duration::ZERO) => unsafe {
                submitter.enter::<libc::sigset_t>(queued, 0, EnterFlags::GETEVENTS.bits(), None)
            },
            Some(timeout) => {
                let timeout = Timespec::from(timeout.min(LONGEST_WAIT));
                submitter.submit_with_args(1, &SubmitArgs::new().timespec(&timeout))
            }
        }
    }

    /// The next completion, including those that did not fit in the queue.
    pub fn next_completion(&mut self) -> io::Result<Option<Completion>> {
        let entry = loop {
            if let Some(entry) = self.ring.completion().next() {
                break entry;
            }
            if !self.ring.submission().cq_overflow() {
                return Ok(None);
            }
            self.enter(Some(Duration::ZERO))?;
        };
        let chunk = cqueue::buffer_select(entry.flags()).map(|id| {
            self.vacant.push(id);
            Chunk {
                buffer: mem::take(&mut self.buffers[usize::from(id)]),
                len: entry.result().max(0) as usize,
            }
        });
        Ok(Some(Completion {
            tag: entry.user_data(),
            result: entry.result(),
            more: cqueue::more(entry.flags()),
            chunk,
        }))
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // The kernel tears a ring down in the background, so it must lose sight of the buffers
        // first. If it will not, they can never be freed.
        if self
            .ring
            .submitter()
            .unregister_buf_ring(BUFFER_GROUP)
            .is_err()
        {
            mem::forget(mem::take(&mut self.buffers));
        }
    }
}
