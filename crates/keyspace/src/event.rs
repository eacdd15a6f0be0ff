//! What happened to a key, in the words of keyspace notifications.

use crate::OwnedKey;

bitflags::bitflags! {
    /// The classes that `notify-keyspace-events` selects.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClass: u16 {
        const GENERIC = 1;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const SORTED_SET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MISS = 1 << 9;
        const NEW = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub class: EventClass,
    pub name: &'static str,
    /// Whether watchers, waiters and client caches hear of the change.
    pub(crate) signals: bool,
    /// Whether it adds to the number of changes since the last save.
    pub(crate) counts: bool,
}

impl Event {
    pub const DEL: Self = Self::generic("del");
    pub const EXPIRED: Self = Self::new(EventClass::EXPIRED, "expired");
    pub const EVICTED: Self = Self::new(EventClass::EVICTED, "evicted");
    /// A change with no notification of its own.
    pub const UNNAMED: Self = Self::new(EventClass::empty(), "");
    /// A change that is only saved, such as a consumer group's bookkeeping.
    pub const SILENT: Self = Self::UNNAMED.unsignalled();

    pub const fn new(class: EventClass, name: &'static str) -> Self {
        Self {
            class,
            name,
            signals: true,
            counts: true,
        }
    }

    pub const fn generic(name: &'static str) -> Self {
        Self::new(EventClass::GENERIC, name)
    }

    pub const fn string(name: &'static str) -> Self {
        Self::new(EventClass::STRING, name)
    }

    pub const fn list(name: &'static str) -> Self {
        Self::new(EventClass::LIST, name)
    }

    pub const fn set(name: &'static str) -> Self {
        Self::new(EventClass::SET, name)
    }

    pub const fn hash(name: &'static str) -> Self {
        Self::new(EventClass::HASH, name)
    }

    pub const fn sorted_set(name: &'static str) -> Self {
        Self::new(EventClass::SORTED_SET, name)
    }

    pub const fn stream(name: &'static str) -> Self {
        Self::new(EventClass::STREAM, name)
    }

    /// The same event, as the second half of a change that has been counted.
    pub const fn uncounted(self) -> Self {
        Self {
            counts: false,
            ..self
        }
    }

    /// Whether the server did this by itself, and not because a command said so.
    pub fn is_housekeeping(self) -> bool {
        self.class
            .intersects(EventClass::EXPIRED | EventClass::EVICTED)
    }

    /// The same notification, for a change that watchers, waiters and caches do not hear of.
    pub const fn unsignalled(self) -> Self {
        Self {
            signals: false,
            ..self
        }
    }
}

/// Something that clients other than the transaction's own may want to hear of.
#[derive(Debug)]
pub enum Notice {
    Event(Event, OwnedKey),
    /// Cached copies of this key are stale.
    Changed(Event, OwnedKey),
    /// All cached copies are stale.
    Flushed,
}
