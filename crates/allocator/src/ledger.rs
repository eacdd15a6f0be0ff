//! How much memory is in use, counted by each thread on a cache line of its own.

use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed};

/// Threads that start after this many others share the last account.
const ACCOUNT_COUNT: usize = 320;
const SHARED: usize = ACCOUNT_COUNT - 1;
const UNOPENED: usize = usize::MAX;

/// The least distance between size classes. `.cargo/config.toml` lowers it, but `cargo install
/// --git` does not read that file.
const QUANTUM_BYTES: usize = match option_env!("JEMALLOC_SYS_WITH_LG_QUANTUM") {
    Some(exponent) => 1 << (exponent.as_bytes()[0] - b'0'),
    None => 16,
};

/// A thread may free what another allocated, so only the sums over all accounts are levels.
#[repr(align(64))]
struct Account {
    allocated: AtomicIsize,
    exempt: AtomicIsize,
    /// The balance at the last [`settle`].
    settled: AtomicIsize,
}

static ACCOUNTS: [Account; ACCOUNT_COUNT] = [const {
    Account {
        allocated: AtomicIsize::new(0),
        exempt: AtomicIsize::new(0),
        settled: AtomicIsize::new(isize::MAX),
    }
}; ACCOUNT_COUNT];
static OPENED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OWN: Cell<usize> = const { Cell::new(UNOPENED) };
}

impl Account {
    #[inline]
    fn balance(&self) -> isize {
        self.allocated.load(Relaxed) - self.exempt.load(Relaxed)
    }
}

#[inline]
fn post(column: impl Fn(&Account) -> &AtomicIsize, bytes: isize) {
    match ACCOUNTS[..SHARED].get(OWN.get()) {
        // One writer needs no atomic instruction.
        Some(account) => column(account).store(column(account).load(Relaxed) + bytes, Relaxed),
        None => drop(column(open()).fetch_add(bytes, Relaxed)),
    }
}

#[cold]
fn open() -> &'static Account {
    if OWN.get() == UNOPENED {
        OWN.set(OPENED.fetch_add(1, Relaxed).min(SHARED));
    }
    &ACCOUNTS[OWN.get()]
}

fn sum(figure: impl Fn(&Account) -> isize) -> usize {
    let opened = ACCOUNTS.iter().take(OPENED.load(Relaxed));
    opened.map(figure).sum::<isize>().max(0) as usize
}

#[inline]
pub(crate) fn record(bytes: isize) {
    post(|account| &account.allocated, bytes);
}

/// What a request takes.
#[inline]
pub(crate) fn block_bytes(size: usize) -> isize {
    size_class(size).next_multiple_of(QUANTUM_BYTES) as isize
}

/// There are four classes for each doubling, at least 8 bytes apart.
#[inline]
pub(crate) fn size_class(size: usize) -> usize {
    let last = size.saturating_sub(1);
    let step = 1 << ((last | 32).ilog2() - 2);
    (last | (step - 1)) + 1
}

/// All blocks in use, less every [`Exemption`].
pub fn used_bytes() -> usize {
    sum(Account::balance)
}

/// The bytes that count against `maxmemory`: [`used_bytes`], less what threads have taken since
/// they last called [`settle`]. So no key is evicted for a command's scratch space.
pub fn settled_bytes() -> usize {
    sum(|account| account.balance().min(account.settled.load(Relaxed)))
}

/// Declares that this thread is between two jobs, so that what it holds now is there to stay.
#[inline]
pub fn settle() {
    if let Some(account) = ACCOUNTS[..SHARED].get(OWN.get()) {
        account.settled.store(account.balance(), Relaxed);
    }
}

/// The sum of every [`Exemption`].
pub fn exempt_bytes() -> usize {
    sum(|account| account.exempt.load(Relaxed))
}

/// This thread's share of [`used_bytes`]. Only its changes mean anything.
#[inline]
pub fn thread_balance() -> isize {
    ACCOUNTS.get(OWN.get()).map_or(0, Account::balance)
}

/// Keeps some bytes out of [`used_bytes`] until it is dropped. It lives beside a buffer, so that
/// no key is evicted to make room for traffic.
#[derive(Debug, Default)]
pub struct Exemption(isize);

impl Exemption {
    pub fn of(capacity: usize) -> Self {
        let mut exemption = Self(0);
        exemption.set(capacity);
        exemption
    }

    /// Covers one buffer of this capacity, and nothing else.
    #[inline]
    pub fn set(&mut self, capacity: usize) {
        self.cover(buffer_bytes(capacity));
    }

    /// Covers one more buffer.
    #[inline]
    pub fn add(&mut self, capacity: usize) {
        self.cover(self.0 + buffer_bytes(capacity));
    }

    #[inline]
    pub fn remove(&mut self, capacity: usize) {
        self.cover(self.0 - buffer_bytes(capacity));
    }

    #[inline]
    fn cover(&mut self, bytes: isize) {
        if bytes != self.0 {
            post(|account| &account.exempt, bytes - self.0);
            self.0 = bytes;
        }
    }
}

#[inline]
fn buffer_bytes(capacity: usize) -> isize {
    if capacity == 0 {
        0
    } else {
        block_bytes(capacity)
    }
}

impl Drop for Exemption {
    #[inline]
    fn drop(&mut self) {
        self.cover(0);
    }
}
