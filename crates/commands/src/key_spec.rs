//! Where a command's keys are, and what it does to them: `keys = [overwrite(1), read(2).to(-1)]`.

use minium_resp::Argv;
use minium_text::parse_int;

bitflags::bitflags! {
    /// Redis's key flags. ACLs ask read permission for `ACCESS`, and write permission for
    /// `UPDATE`, `INSERT` and `DELETE`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct KeyAccess: u16 {
        const RO = 1;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
    }
}

/// Reports the positions of keys that only the command's own grammar can find.
pub type KeyFinder = fn(Argv, &mut dyn FnMut(usize));

#[derive(Clone, Copy, Debug)]
pub enum Extent {
    /// Up to this position. A negative one counts from the end.
    To(i32),
    /// The first position holds the number of keys, which follow it.
    Counted,
    FoundBy(KeyFinder),
}

#[derive(Clone, Copy, Debug)]
pub struct KeySpec {
    pub access: KeyAccess,
    pub first: usize,
    pub extent: Extent,
    pub step: usize,
    /// For a command whose options decide what it does to the key.
    varying: Option<fn(Argv) -> KeyAccess>,
}

/// Only the key's size, type or existence is revealed.
pub const fn inspect(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::RO)
}

pub const fn read(at: usize) -> KeySpec {
    inspect(at).and(KeyAccess::ACCESS)
}

/// Adds to the value, and neither reveals nor changes what was there.
pub const fn insert(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::RW.union(KeyAccess::INSERT))
}

/// Changes the value without revealing it.
pub const fn modify(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::RW.union(KeyAccess::UPDATE))
}

/// Changes the value and reveals it.
pub const fn update(at: usize) -> KeySpec {
    modify(at).and(KeyAccess::ACCESS)
}

/// Deletes from the value without revealing it.
pub const fn delete(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::RW.union(KeyAccess::DELETE))
}

/// Deletes from the value and reveals what it deleted.
pub const fn take(at: usize) -> KeySpec {
    delete(at).and(KeyAccess::ACCESS)
}

pub const fn overwrite(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::OW.union(KeyAccess::UPDATE))
}

/// Writes the key only if it is missing.
pub const fn create(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::OW.union(KeyAccess::INSERT))
}

/// Deletes the key itself.
pub const fn remove(at: usize) -> KeySpec {
    KeySpec::new(at, KeyAccess::RM.union(KeyAccess::DELETE))
}

impl KeySpec {
    const fn new(at: usize, access: KeyAccess) -> Self {
        Self {
            access,
            first: at,
            extent: Extent::To(at as i32),
            step: 1,
            varying: None,
        }
    }

    pub const fn and(self, access: KeyAccess) -> Self {
        Self {
            access: self.access.union(access),
            ..self
        }
    }

    pub const fn to(self, last: i32) -> Self {
        Self {
            extent: Extent::To(last),
            ..self
        }
    }

    pub const fn step(self, step: usize) -> Self {
        Self { step, ..self }
    }

    pub const fn counted(self) -> Self {
        Self {
            extent: Extent::Counted,
            ..self
        }
    }

    pub const fn found_by(self, finder: KeyFinder) -> Self {
        Self {
            extent: Extent::FoundBy(finder),
            ..self
        }
    }

    pub const fn varying(self, access: fn(Argv) -> KeyAccess) -> Self {
        Self {
            varying: Some(access),
            ..self
        }
    }

    /// What this very command does to the key.
    pub fn access_in(&self, argv: Argv) -> KeyAccess {
        self.varying.map_or(self.access, |access| access(argv))
    }

    /// Visits only positions that exist, however malformed the command.
    #[inline(always)]
    pub(crate) fn for_each_position(&self, argv: Argv, mut visit: impl FnMut(usize)) {
        let (mut position, end) = match self.extent {
            Extent::To(last @ 0..) => (self.first, last as usize + 1),
            Extent::To(last) => (
                self.first,
                (argv.len() + 1).saturating_add_signed(last as isize),
            ),
            Extent::Counted => {
                // A count that the arguments do not bear out names no keys.
                let room = argv.len().saturating_sub(self.first + 1) as i64;
                let count = argv.get(self.first).and_then(parse_int);
                let count = count.filter(|count| (0..=room).contains(count));
                let count = count.unwrap_or(0) as usize;
                (self.first + 1, self.first + 1 + count * self.step)
            }
            Extent::FoundBy(finder) => {
                return finder(argv, &mut |position| {
                    if position < argv.len() {
                        visit(position);
                    }
                });
            }
        };
        while position < end.min(argv.len()) {
            visit(position);
            position += self.step;
        }
    }
}
