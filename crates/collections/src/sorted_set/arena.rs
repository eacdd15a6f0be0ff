//! Numbered storage for the nodes of the tree.

use std::ops::{Index, IndexMut};

use crate::directory::Directory;

pub(super) type Id = u32;

/// Values under small, reusable numbers. Clones share them until one side writes.
#[derive(Clone)]
pub(super) struct Arena<T> {
    /// The last slot is never vacant.
    slots: Directory<Option<T>>,
    /// Ids past the last slot are stale. They are used up before a slot is added.
    vacant: Vec<Id>,
    len: usize,
}

impl<T: Clone> Arena<T> {
    /// An arena with `first` under id 0.
    pub(super) fn new(first: T) -> Self {
        let mut slots = Directory::default();
        slots.push(Some(first));
        Self {
            slots,
            vacant: Vec::new(),
            len: 1,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn insert(&mut self, value: T) -> Id {
        self.len += 1;
        while let Some(id) = self.vacant.pop() {
            if (id as usize) < self.slots.len() {
                self.slots[id as usize] = Some(value);
                return id;
            }
        }
        self.vacant.shrink_to_fit();
        self.slots.push(Some(value));
        self.last_id()
    }

    pub(super) fn remove(&mut self, id: Id) -> T {
        let value = self.slots[id as usize].take().expect("an id in use");
        self.len -= 1;
        if id < self.last_id() {
            self.vacant.push(id);
        }
        while self.slots.len() > self.len && self.slots[self.slots.len() - 1].is_none() {
            self.slots.pop();
        }
        value
    }

    /// If over a quarter of the slots are vacant, renumbers the last value, and returns its old
    /// and new id.
    #[inline]
    pub(super) fn compact_one(&mut self) -> Option<(Id, Id)> {
        (self.slots.len() - self.len > self.slots.len() / 4 + 1).then(|| {
            let old = self.last_id();
            let value = self.remove(old);
            (old, self.insert(value))
        })
    }

    /// The slot with this number, which may be vacant. `None` past the last.
    pub(super) fn slot_mut(&mut self, index: usize) -> Option<&mut Option<T>> {
        self.slots.get_mut(index)
    }

    /// Starts loading a value, without touching it.
    #[inline]
    pub(super) fn prefetch(&self, id: Id) {
        self.slots.prefetch(id as usize);
    }

    /// An estimate of the bytes held, given those that one value holds.
    pub(super) fn memory_usage(&self, value_usage: impl Fn(&T) -> usize) -> usize {
        (self.slots).memory_usage(|slot| slot.as_ref().map_or(0, &value_usage))
    }

    fn last_id(&self) -> Id {
        (self.slots.len() - 1) as Id
    }
}

impl<T: Clone> Index<Id> for Arena<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: Id) -> &T {
        self.slots[id as usize].as_ref().expect("an id in use")
    }
}

impl<T: Clone> IndexMut<Id> for Arena<T> {
    #[inline]
    fn index_mut(&mut self, id: Id) -> &mut T {
        self.slots[id as usize].as_mut().expect("an id in use")
    }
}
