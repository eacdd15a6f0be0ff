//! All that is known about a command, apart from what it does.

use minium_resp::Argv;

use crate::KeySpec;

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// Lower case. A subcommand is `container|name`.
    pub name: &'static str,
    pub summary: &'static str,
    /// The arguments after the name.
    pub syntax: &'static str,
    pub group: Group,
    /// The number of words, the name included. A negative number is a minimum.
    pub arity: i32,
    pub flags: Flags,
    pub extra_categories: Categories,
    pub keys: &'static [KeySpec],
    /// The argument that names a member of the first key.
    pub member: Option<usize>,
}

impl Spec {
    /// The name as people type it: `CONFIG GET`.
    pub fn title(&self) -> String {
        self.name.replace('|', " ").to_uppercase()
    }

    #[inline]
    pub fn accepts_count(&self, words: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        words == arity || (self.arity < 0 && words > arity)
    }

    /// Calls `visit` with the position of each key among `argv`.
    #[inline(always)]
    pub fn for_each_key(&self, argv: Argv, mut visit: impl FnMut(usize, &KeySpec)) {
        for spec in self.keys {
            spec.for_each_position(argv, |position| visit(position, spec));
        }
    }

    pub fn categories(&self) -> Categories {
        let implied = [
            (Flags::WRITE, Categories::WRITE),
            (Flags::ADMIN, Categories::ADMIN.union(Categories::DANGEROUS)),
            (Flags::PUBSUB, Categories::PUBSUB),
            (Flags::BLOCKING, Categories::BLOCKING),
        ];
        let mut categories = self.extra_categories | self.group.categories;
        for (flag, category) in implied {
            if self.flags.contains(flag) {
                categories |= category;
            }
        }
        if self.flags.contains(Flags::READONLY) && !categories.contains(Categories::SCRIPTING) {
            categories |= Categories::READ;
        }
        categories
            | if self.flags.contains(Flags::FAST) {
                Categories::FAST
            } else {
                Categories::SLOW
            }
    }
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        /// May take memory, so it is refused above `maxmemory`.
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        /// Allowed while data is loading.
        const LOADING = 1 << 7;
        /// Allowed on a replica that has lost its primary.
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const FAST = 1 << 11;
        const NO_AUTH = 1 << 12;
        const NO_MANDATORY_KEYS = 1 << 13;
        const NO_MULTI = 1 << 14;
        /// Allowed while a script has overrun.
        const ALLOW_BUSY = 1 << 15;

        /// Not a write, yet it may have effects.
        const MAY_REPLICATE = 1 << 16;
        /// Touches keys that it cannot name beforehand, so it takes the token.
        const TOKEN = 1 << 17;
        /// Blocks on one key and then writes to another.
        const MOVES = 1 << 18;
        /// Runs at once inside `MULTI`.
        const UNQUEUED = 1 << 19;
        /// Allowed on a subscribed RESP2 connection.
        const WHILE_SUBSCRIBED = 1 << 20;
    }
}

impl Flags {
    /// Those that `COMMAND INFO` shows.
    pub const PUBLIC: Self = Self::from_bits_retain(Self::MAY_REPLICATE.bits() - 1);
}

bitflags::bitflags! {
    /// The ACL categories.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
    }
}

impl Categories {
    /// The category of this name, in any letter case.
    pub fn named(name: &[u8]) -> Option<Self> {
        Self::from_name(&String::from_utf8_lossy(name).to_uppercase())
    }
}

/// A chapter of the command reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: &'static str,
    categories: Categories,
}

impl Group {
    pub const STRING: Self = Self::new("string", Categories::STRING);
    pub const BITMAP: Self = Self::new("bitmap", Categories::BITMAP);
    pub const HYPERLOGLOG: Self = Self::new("hyperloglog", Categories::HYPERLOGLOG);
    pub const LIST: Self = Self::new("list", Categories::LIST);
    pub const HASH: Self = Self::new("hash", Categories::HASH);
    pub const SET: Self = Self::new("set", Categories::SET);
    pub const SORTED_SET: Self = Self::new("sorted-set", Categories::SORTEDSET);
    pub const GEO: Self = Self::new("geo", Categories::GEO);
    pub const STREAM: Self = Self::new("stream", Categories::STREAM);
    pub const GENERIC: Self = Self::new("generic", Categories::KEYSPACE);
    /// Generic commands that are outside the `keyspace` category, such as `SORT` and `WAIT`.
    pub const GENERIC_UNCATEGORISED: Self = Self::GENERIC.uncategorised();
    pub const TRANSACTIONS: Self = Self::new("transactions", Categories::TRANSACTION);
    pub const PUBSUB: Self = Self::new("pubsub", Categories::empty());
    pub const SCRIPTING: Self = Self::new("scripting", Categories::SCRIPTING);
    pub const CONNECTION: Self = Self::new("connection", Categories::CONNECTION);
    pub const SERVER: Self = Self::new("server", Categories::empty());

    /// The same chapter, without the ACL category that it implies.
    pub const fn uncategorised(self) -> Self {
        Self::new(self.name, Categories::empty())
    }

    const fn new(name: &'static str, categories: Categories) -> Self {
        Self { name, categories }
    }
}
