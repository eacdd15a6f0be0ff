//! What all value types have in common, and the typed windows onto an entry.

use std::marker::PhantomData;
use std::ops::Range;

use minium_allocator::Compactor;

use crate::buffer::Buffer;
use crate::{Entry, UnixMillis};

/// The type of a key, as `TYPE` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    String,
    List,
    Hash,
    Set,
    SortedSet,
    Stream,
}

impl ValueType {
    pub const ALL: [Self; 6] = [
        Self::String,
        Self::List,
        Self::Hash,
        Self::Set,
        Self::SortedSet,
        Self::Stream,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::List => "list",
            Self::Hash => "hash",
            Self::Set => "set",
            Self::SortedSet => "zset",
            Self::Stream => "stream",
        }
    }
}

/// Evaluates `$body` with `$T` naming the [`Collection`] that stands for a [`ValueType`].
#[macro_export]
macro_rules! with_collection {
    ($value_type:expr, $T:ident => $body:expr) => {
        $crate::with_collection!(@match $value_type, $T, $body,
            String Text, List List, Hash Hash, Set Set, SortedSet SortedSet, Stream Stream)
    };
    (@match $value_type:expr, $T:ident, $body:expr, $($variant:ident $collection:ident),*) => {
        match $value_type {
            $($crate::ValueType::$variant => {
                type $T = $crate::$collection;
                $body
            })*
        }
    };
}

mod sealed {
    /// Entries cast a pointer by its value type, so each value type has exactly one collection.
    pub trait Sealed {}

    impl Sealed for crate::Text {}
    impl Sealed for crate::List {}
    impl Sealed for crate::Hash {}
    impl Sealed for crate::Set {}
    impl Sealed for crate::SortedSet {}
    impl Sealed for crate::Stream {}
}

/// A value type. The implementing struct is its large form; its small form is packed bytes, and
/// no bytes at all mean empty. `clone` shares pages, so it is quick at any size.
pub trait Collection: sealed::Sealed + Clone + Send + Sync + 'static {
    const TYPE: ValueType;

    /// The number of members.
    fn count(view: View<'_, Self>) -> usize;

    /// Whether nothing is left for the key to exist for.
    fn is_vacant(view: View<'_, Self>) -> bool {
        match view {
            View::Packed(bytes) => bytes.is_empty(),
            View::Large(_) => Self::count(view) == 0,
        }
    }

    /// Redis's name for the nearest of its own encodings.
    fn encoding(view: View<'_, Self>) -> &'static str;

    /// The bytes that the large form holds on the heap, which may be estimated from a sample.
    fn memory_usage(&self) -> usize;

    /// Starts loading what a lookup of `member` needs. Step 0 may assume only that `self` is in
    /// cache, and each later step that the one before has arrived. True if another step helps.
    fn prefetch(&self, _member: &[u8], _step: usize) -> bool {
        false
    }

    /// Moves the page with this number, if that closes a gap in memory. False past the last one.
    fn compact_part(&mut self, _part: usize, _compactor: &mut Compactor) -> bool {
        false
    }

    /// No member expires before this time.
    fn next_deadline(&self) -> Option<UnixMillis> {
        None
    }
}

/// Reads a value of type `T`. Each type adds its own methods.
pub enum View<'a, T> {
    Packed(&'a [u8]),
    Large(&'a T),
}

impl<T: Collection> View<'_, T> {
    #[inline]
    pub fn len(self) -> usize {
        T::count(self)
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Starts loading what lookups of several members need, so that their cache misses overlap.
    #[inline]
    pub fn prefetch_members<'m>(self, members: impl ExactSizeIterator<Item = &'m [u8]> + Clone) {
        /// A smaller collection is likely to be in cache.
        const MIN_LEN: usize = 4096;
        /// More would push each other out of the cache before they are used.
        const MAX_MEMBERS: usize = 256;

        if let Self::Large(large) = self
            && members.len() > 1
            && self.len() >= MIN_LEN
        {
            let take_step = |step| {
                let members = members.clone().take(MAX_MEMBERS);
                members.fold(false, |more, member| large.prefetch(member, step) | more)
            };
            (0..).take_while(|&step| take_step(step)).for_each(drop);
        }
    }
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

/// The empty value, which is how a missing key reads.
impl<T> Default for View<'_, T> {
    fn default() -> Self {
        Self::Packed(&[])
    }
}

/// Changes a value of type `T`. Each type adds its own methods, which call
/// [`mark_changed`](Self::mark_changed) exactly when Redis would count a change.
pub struct Edit<'a, T> {
    pub(crate) entry: &'a mut Entry,
    changed: bool,
    is_new: bool,
    collection: PhantomData<T>,
}

impl<'a, T: Collection> Edit<'a, T> {
    /// `None` if the entry holds another type.
    #[inline]
    pub fn new(entry: &'a mut Entry) -> Option<Self> {
        (entry.value_type() == T::TYPE).then_some(Self {
            entry,
            changed: false,
            is_new: false,
            collection: PhantomData,
        })
    }

    /// Edits an entry that [`Entry::new`] has just made with this type.
    #[inline]
    pub fn of_new(entry: &'a mut Entry) -> Self {
        Self {
            is_new: true,
            ..Self::new(entry).expect("made with this type")
        }
    }

    /// Whether the key did not exist before this edit.
    #[inline]
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// A string that is stored as an integer has no bytes to view, and reads as empty.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        self.entry.view().unwrap_or_default()
    }

    #[inline]
    pub fn changed(&self) -> bool {
        self.changed
    }

    #[inline]
    pub fn mark_changed(&mut self) {
        self.changed = true;
    }

    /// The large form, unless the value is packed.
    #[inline]
    pub(crate) fn large_mut(&mut self) -> Option<&mut T> {
        self.entry.large_mut()
    }

    /// Replaces the value with a large form.
    pub(crate) fn set_large(&mut self, large: T) -> &mut T {
        self.entry.set_large(large)
    }

    /// Replaces the value with a packed form.
    pub(crate) fn set_packed(&mut self, bytes: &[u8]) {
        self.entry.set_packed(T::TYPE, bytes);
    }
}

/// The packed form. These panic if the value is large.
impl<T: Collection> Buffer for Edit<'_, T> {
    #[inline]
    fn bytes(&self) -> &[u8] {
        self.entry.packed().expect("a packed value")
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.entry.packed_mut()
    }

    #[inline]
    fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        self.entry.splice(range, len)
    }
}

/// What can be asked of a value without knowing its type.
impl Entry {
    /// Members of a collection, or bytes of a string.
    pub fn member_count(&self) -> usize {
        match self.text() {
            Some(text) => text.len(),
            None => with_collection!(self.value_type(), T => self.view::<T>().map_or(0, T::count)),
        }
    }

    /// What `OBJECT ENCODING` answers.
    pub fn encoding(&self) -> &'static str {
        with_collection!(self.value_type(), T => self.view::<T>().map_or("int", T::encoding))
    }

    /// The bytes that the key and its value take, table slot included.
    pub fn memory_usage(&self) -> usize {
        let large = with_collection!(self.value_type(), T => {
            self.large::<T>().map_or(0, |large| size_of::<T>() + large.memory_usage())
        });
        size_of::<Self>() + self.allocated_bytes() + large
    }

    /// No member of the value expires before this time.
    #[inline(always)]
    pub fn next_member_deadline(&self) -> Option<UnixMillis> {
        self.is_large().then(|| self.next_deadline_of_large())?
    }

    fn next_deadline_of_large(&self) -> Option<UnixMillis> {
        with_collection!(self.value_type(), T => self.large::<T>()?.next_deadline())
    }

    /// See [`Collection::compact_part`].
    pub fn compact_part(&mut self, part: usize, compactor: &mut Compactor) -> bool {
        with_collection!(self.value_type(), T => {
            self.large_mut::<T>().is_some_and(|large| large.compact_part(part, compactor))
        })
    }

    /// See [`Collection::prefetch`].
    #[inline]
    pub fn prefetch_member(&self, member: &[u8], step: usize) -> bool {
        with_collection!(self.value_type(), T => {
            self.large::<T>().is_some_and(|large| large.prefetch(member, step))
        })
    }
}
