//! The lock protocol.
//!
//! An ordinary transaction takes all its shards or none, and never waits while holding one. Only
//! the holder of the single token locks as it goes. So at most one party waits while it holds
//! anything, and no cycle of waits can form.

use std::{hint, thread};

use spin::mutex::{SpinMutex, SpinMutexGuard};

/// A lock that can only be tried. It is a trait so that the protocol can be model-checked.
pub(crate) trait TryLock {
    type Guard<'a>
    where
        Self: 'a;

    fn try_lock(&self) -> Option<Self::Guard<'_>>;

    /// Lets the holder get on, after `attempt` failed tries.
    fn pause(attempt: u32) {
        const SPINNING_ATTEMPTS: u32 = 48;
        if attempt < SPINNING_ATTEMPTS {
            (0..=attempt.min(8)).for_each(|_| hint::spin_loop());
        } else {
            thread::yield_now();
        }
    }
}

#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Token(SpinMutex<()>);

impl TryLock for Token {
    type Guard<'a> = SpinMutexGuard<'a, ()>;

    fn try_lock(&self) -> Option<Self::Guard<'_>> {
        self.0.try_lock()
    }
}

const NOT_HELD: u16 = u16::MAX;

/// The locks that one transaction holds.
pub(crate) struct LockSet<'a, S: TryLock, T: TryLock> {
    shards: &'a [S],
    token: &'a T,
    held: Vec<(u16, S::Guard<'a>)>,
    /// For each shard, its place in `held`.
    places: Box<[u16]>,
    token_guard: Option<T::Guard<'a>>,
}

impl<'a, S: TryLock, T: TryLock> LockSet<'a, S, T> {
    pub(crate) fn new(shards: &'a [S], token: &'a T) -> Self {
        let places = vec![NOT_HELD; shards.len()].into();
        Self {
            shards,
            token,
            held: Vec::new(),
            places,
            token_guard: None,
        }
    }

    /// Takes all of `shards` within `attempts` tries, or none.
    #[inline(always)]
    pub(crate) fn try_all(&mut self, shards: &[u16], attempts: u32) -> bool {
        debug_assert!(self.held.is_empty() && !self.has_token());
        matches!(shards, &[only] if self.try_one(only.into())) || self.try_many(shards, attempts)
    }

    #[inline(never)]
    fn try_many(&mut self, shards: &[u16], attempts: u32) -> bool {
        for attempt in 0..attempts {
            if shards.iter().all(|&shard| self.try_one(shard.into())) {
                return true;
            }
            self.release();
            S::pause(attempt);
        }
        false
    }

    pub(crate) fn try_token(&mut self, attempts: u32) -> bool {
        debug_assert!(self.held.is_empty() && !self.has_token());
        for attempt in 0..attempts {
            self.token_guard = self.token.try_lock();
            if self.has_token() {
                return true;
            }
            T::pause(attempt);
        }
        false
    }

    #[inline]
    pub(crate) fn has_token(&self) -> bool {
        self.token_guard.is_some()
    }

    #[inline]
    pub(crate) fn holds(&self, shard: usize) -> bool {
        self.places[shard] != NOT_HELD
    }

    #[inline(always)]
    pub(crate) fn get(&self, shard: usize) -> &S::Guard<'a> {
        &self.held[usize::from(self.places[shard])].1
    }

    /// Locks the shard first if need be, which only the token's holder may do.
    #[inline(always)]
    pub(crate) fn get_mut(&mut self, shard: usize) -> &mut S::Guard<'a> {
        if !self.holds(shard) {
            self.wait_for(shard);
        }
        &mut self.held[usize::from(self.places[shard])].1
    }

    #[inline(always)]
    pub(crate) fn release(&mut self) {
        while let Some((shard, _guard)) = self.held.pop() {
            self.places[usize::from(shard)] = NOT_HELD;
        }
        self.token_guard = None;
    }

    /// Adds a shard if it is free. As it never waits, any transaction may try.
    #[inline(always)]
    pub(crate) fn try_one(&mut self, shard: usize) -> bool {
        if self.holds(shard) {
            return true;
        }
        let Some(guard) = self.shards[shard].try_lock() else {
            return false;
        };
        self.places[shard] = self.held.len() as u16;
        self.held.push((shard as u16, guard));
        true
    }

    #[inline(never)]
    fn wait_for(&mut self, shard: usize) {
        assert!(
            self.has_token(),
            "a command touched a key that it did not declare"
        );
        let mut attempt = 0u32;
        while !self.try_one(shard) {
            S::pause(attempt);
            attempt = attempt.saturating_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use loom::cell::Cell;
    use loom::sync::Arc;
    use loom::sync::atomic::AtomicBool;
    use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    use super::*;

    /// Not loom's `Mutex`, which puts a thread to sleep even if it only tries the lock.
    #[derive(Default)]
    struct Account {
        locked: AtomicBool,
        balance: Cell<i32>,
    }

    struct Held<'a>(&'a Account);

    impl Drop for Held<'_> {
        fn drop(&mut self) {
            self.0.locked.store(false, Release);
        }
    }

    impl TryLock for Account {
        type Guard<'a> = Held<'a>;

        fn try_lock(&self) -> Option<Held<'_>> {
            let outcome = self.locked.compare_exchange(false, true, Acquire, Relaxed);
            outcome.ok().map(|_| Held(self))
        }

        fn pause(_: u32) {
            loom::thread::yield_now();
        }
    }

    /// Moves one unit between two accounts, and checks that no other move is half done.
    fn transfer(locks: &[Account; 3], from: u16, to: u16, declared: bool) -> i32 {
        let mut set = LockSet::new(&locks[..2], &locks[2]);
        if !(declared && set.try_all(&[from, to], 1) || set.try_token(1)) {
            assert!(!set.holds(0) && !set.holds(1), "a failed try holds nothing");
            return 0;
        }
        for (account, change) in [(from, -1), (to, 1)] {
            let balance = &set.get_mut(account.into()).0.balance;
            balance.set(balance.get() + change);
        }
        assert_eq!(set.get(0).0.balance.get() + set.get(1).0.balance.get(), 0);
        i32::from(to) - i32::from(from)
    }

    #[test]
    fn no_interleaving_deadlocks_or_shows_half_a_transaction() {
        for (first_declared, second_declared) in [(true, true), (true, false), (false, false)] {
            loom::model(move || {
                let locks = Arc::new(<[Account; 3]>::default());
                let shared = Arc::clone(&locks);
                let other = loom::thread::spawn(move || transfer(&shared, 0, 1, first_declared));
                let moved = transfer(&locks, 1, 0, second_declared) + other.join().unwrap();
                assert_eq!(locks[1].balance.get(), moved);
            });
        }
    }
}
