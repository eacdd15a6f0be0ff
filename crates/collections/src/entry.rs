//! A key and its value in one allocation, behind one word.
//!
//! ```text
//! word:        tag (19 bits) | address / 8 (45 bits)
//! allocation:  header (4) | key length (4)? | payload length (4)? | deadline (8)? | key | payload
//! header:      kind (3) | has deadline (1) | epoch (1) | key code (5) | payload code (7) | usage (15)
//! ```
//!
//! A code is the length itself, unless it is the largest code, which means that the length
//! follows the header. One more payload code means that the payload points to a large value.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::num::NonZeroU64;
use std::ops::Range;
use std::{ptr, slice};

use minium_allocator::Compactor;
use minium_text::bulk;

use crate::prefetch::Hint;
use crate::table::{TAG_BITS, Tag};
use crate::{Collection, UnixMillis, ValueType, View, with_collection};

/// The width of the field that eviction keeps in each entry.
pub const USAGE_BITS: u32 = 15;

const ADDRESS_BITS: u32 = u64::BITS - TAG_BITS;
const ALIGN: usize = 8;
const WORD_BYTES: usize = 4;
const DEADLINE_BYTES: usize = size_of::<UnixMillis>();
const POINTER_BYTES: usize = size_of::<usize>();

const KIND_MASK: u32 = 0b111;
/// A string that is stored as a little-endian integer. Other kinds are [`ValueType`]s.
const INTEGER_KIND: u32 = 7;
const HAS_DEADLINE: u32 = 1 << 3;
const EPOCH: u32 = 1 << 4;
const KEY_SHIFT: u32 = 5;
const LONG_KEY: u32 = 31;
const PAYLOAD_SHIFT: u32 = 10;
const LONG_PAYLOAD: u32 = 127;
const LARGE_PAYLOAD: u32 = 126;
const USAGE_SHIFT: u32 = u32::BITS - USAGE_BITS;

/// A key with its value and deadline.
pub struct Entry(NonZeroU64);

/// Where the parts of an entry lie.
#[derive(Clone, Copy)]
struct Shape {
    key_start: usize,
    payload_start: usize,
    end: usize,
}

impl Shape {
    #[inline]
    fn new(key_len: usize, payload_len: usize, has_deadline: bool) -> Self {
        let key_start = WORD_BYTES
            + WORD_BYTES * usize::from(key_len >= LONG_KEY as usize)
            + WORD_BYTES * usize::from(payload_len >= LARGE_PAYLOAD as usize)
            + DEADLINE_BYTES * usize::from(has_deadline);
        Self {
            key_start,
            payload_start: key_start + key_len,
            end: key_start + key_len + payload_len,
        }
    }

    #[inline]
    fn key_len(self) -> usize {
        self.payload_start - self.key_start
    }

    #[inline]
    fn payload_len(self) -> usize {
        self.end - self.payload_start
    }

    #[inline]
    fn layout(self) -> Layout {
        Layout::from_size_align(self.end.next_multiple_of(ALIGN), ALIGN).expect("a size that fits")
    }
}

impl Entry {
    /// An empty value of the given type.
    pub fn new(tag: Tag, key: &[u8], value_type: ValueType) -> Self {
        Self::build(tag, value_type as u32, key, None, &[], false)
    }

    /// An entry whose payload is `packed`, or an integer's bytes if there is no `value_type`.
    #[inline]
    pub(crate) fn with_payload(
        tag: Tag,
        key: &[u8],
        deadline: Option<UnixMillis>,
        value_type: Option<ValueType>,
        packed: &[u8],
    ) -> Self {
        Self::build(tag, kind_of(value_type), key, deadline, packed, false)
    }

    #[inline]
    pub fn tag(&self) -> Tag {
        Tag::from_index((self.0.get() >> ADDRESS_BITS) as u32)
    }

    /// Whether there is an entry, and its tag is below `tag`.
    #[inline]
    pub(crate) fn precedes(entry: &Option<Self>, tag: Tag) -> bool {
        // A gap is the word 0, which wraps to the largest.
        let word = entry.as_ref().map_or(0, |entry| entry.0.get());
        word.wrapping_sub(1) < u64::from(tag.index()) << ADDRESS_BITS
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        let shape = self.shape();
        self.part(shape.key_start..shape.payload_start)
    }

    #[inline]
    pub fn value_type(&self) -> ValueType {
        let kind = self.header() & KIND_MASK;
        *ValueType::ALL
            .get(kind as usize)
            .unwrap_or(&ValueType::String)
    }

    /// `None` if the value has another type, or is a string stored as an integer.
    #[inline]
    pub fn view<T: Collection>(&self) -> Option<View<'_, T>> {
        if self.header() & KIND_MASK != T::TYPE as u32 {
            return None;
        }
        Some(
            self.large()
                .map_or_else(|| View::Packed(self.payload()), View::Large),
        )
    }

    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        if self.header() & HAS_DEADLINE == 0 {
            return None;
        }
        let bytes = self.part(0..self.shape().key_start).last_chunk()?;
        Some(UnixMillis::from_ne_bytes(*bytes))
    }

    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        match (self.deadline(), deadline) {
            (None, None) => {}
            (Some(_), Some(deadline)) => {
                let end = self.shape().key_start;
                self.part_mut(end - DEADLINE_BYTES..end)
                    .copy_from_slice(&deadline.to_ne_bytes());
            }
            _ => self.move_to(self.copy_bits(self.tag(), self.key(), deadline)),
        }
    }

    /// The same value and deadline under another key.
    pub fn renamed(mut self, tag: Tag, key: &[u8]) -> Self {
        self.move_to(self.copy_bits(tag, key, self.deadline()));
        self
    }

    /// The bit that tells a snapshot whether it has seen this entry.
    #[inline]
    pub fn epoch(&self) -> bool {
        self.header() & EPOCH != 0
    }

    #[inline]
    pub fn set_epoch(&mut self, epoch: bool) {
        self.set_header(self.header() & !EPOCH | if epoch { EPOCH } else { 0 });
    }

    /// [`USAGE_BITS`] bits that record how the key is used.
    #[inline]
    pub fn usage(&self) -> u16 {
        (self.header() >> USAGE_SHIFT) as u16
    }

    #[inline]
    pub fn set_usage(&mut self, usage: u16) {
        let kept = self.header() & ((1 << USAGE_SHIFT) - 1);
        self.set_header(kept | u32::from(usage) << USAGE_SHIFT);
    }

    /// Whether the value lives behind a pointer.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.header() >> PAYLOAD_SHIFT & LONG_PAYLOAD == LARGE_PAYLOAD
    }

    /// Starts loading the entry, without touching it.
    #[inline]
    pub fn prefetch(&self) {
        self.hint().prefetch(2);
    }

    #[inline]
    pub fn hint(&self) -> Hint {
        Hint::of(self.base())
    }

    /// Moves the entry, and the root of a large value, if they lie in a sparse page.
    pub fn compact(&mut self, compactor: &mut Compactor) {
        // SAFETY: the entry and its box are live allocations.
        let should_move = unsafe {
            compactor.should_move(self.base(), self.allocated_bytes())
                || with_collection!(self.value_type(), T => self.large_pointer::<T>()
                    .is_some_and(|large| compactor.should_move(large.cast(), size_of::<T>())))
        };
        if should_move {
            *self = self.clone();
        }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.shape().layout().size()
    }

    /// The bytes of a string that is stored as an integer.
    #[inline]
    pub(crate) fn integer_bytes(&self) -> Option<&[u8]> {
        (self.header() & KIND_MASK == INTEGER_KIND).then(|| self.payload())
    }

    #[inline]
    pub(crate) fn packed(&self) -> Option<&[u8]> {
        (!self.is_large()).then(|| self.payload())
    }

    #[inline]
    pub(crate) fn packed_mut(&mut self) -> &mut [u8] {
        assert!(!self.is_large());
        let shape = self.shape();
        self.part_mut(shape.payload_start..shape.end)
    }

    #[inline]
    pub(crate) fn large<T: Collection>(&self) -> Option<&T> {
        // SAFETY: the entry owns the box, and `&self` keeps it alive and unchanged.
        self.large_pointer().map(|large| unsafe { &*large })
    }

    #[inline]
    pub(crate) fn large_mut<T: Collection>(&mut self) -> Option<&mut T> {
        // SAFETY: the entry owns the box, and is borrowed exclusively.
        self.large_pointer().map(|large| unsafe { &mut *large })
    }

    pub(crate) fn set_large<T: Collection>(&mut self, large: T) -> &mut T {
        *self = self.with_large(large);
        self.large_mut().expect("just stored")
    }

    #[inline]
    pub(crate) fn set_packed(&mut self, value_type: ValueType, packed: &[u8]) {
        self.set_payload(Some(value_type), packed);
    }

    /// Replaces the value; see [`Self::with_payload`].
    #[inline]
    pub(crate) fn set_payload(&mut self, value_type: Option<ValueType>, packed: &[u8]) {
        let header = self.header() & !KIND_MASK | kind_of(value_type);
        if self.is_large() {
            *self = Self::build(
                self.tag(),
                header,
                self.key(),
                self.deadline(),
                packed,
                false,
            );
        } else {
            self.set_header(header);
            bulk::copy(self.splice(0..self.payload().len(), packed.len()), packed);
        }
    }

    /// See [`crate::buffer::Buffer::splice`].
    #[inline]
    pub(crate) fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        if self.packed_mut()[range.clone()].len() != len {
            self.resize_range(range.clone(), len);
        }
        &mut self.packed_mut()[range.start..][..len]
    }

    fn resize_range(&mut self, range: Range<usize>, len: usize) {
        let (header, deadline, old) = (self.header(), self.deadline(), self.shape());
        let payload_len = old.payload_len() - range.len() + len;
        let new = Shape::new(old.key_len(), payload_len, deadline.is_some());

        // A length field comes or goes, which is rare: the key moves too.
        if new.key_start != old.key_start {
            let payload = self.payload();
            let payload = [
                &payload[..range.start],
                &vec![0; len],
                &payload[range.end..],
            ]
            .concat();
            *self = Self::build(self.tag(), header, self.key(), deadline, &payload, false);
            return;
        }

        let gap = old.payload_start + range.start;
        let tail = old.payload_start + range.end..old.end;
        // SAFETY: the allocation is as large as the larger shape while the tail moves, new bytes
        // are zeroed, and the lengths are rewritten to match before anything reads them.
        unsafe {
            if new.end > old.end {
                self.reallocate(old, new);
                self.base().add(old.end).write_bytes(0, new.end - old.end);
            }
            ptr::copy(
                self.base().add(tail.start),
                self.base().add(gap + len),
                tail.len(),
            );
            if new.end < old.end {
                self.reallocate(old, new);
            }
            self.write_prefix(header, new, deadline, false);
        }
    }

    /// # Safety
    /// `old` describes the allocation, and the caller makes the lengths describe `new`.
    #[inline]
    unsafe fn reallocate(&mut self, old: Shape, new: Shape) {
        if old.layout() != new.layout() {
            // SAFETY: the caller vouches for the old layout, and the new size is not zero.
            let memory = unsafe { alloc::realloc(self.base(), old.layout(), new.layout().size()) };
            self.0 = word(self.tag(), memory, new.layout());
        }
    }

    /// Allocates an entry with the kind, epoch and usage of `header`. A `large` payload is the
    /// address of a boxed collection of that kind, which the entry then owns.
    #[inline]
    fn build(
        tag: Tag,
        header: u32,
        key: &[u8],
        deadline: Option<UnixMillis>,
        payload: &[u8],
        large: bool,
    ) -> Self {
        let shape = Shape::new(key.len(), payload.len(), deadline.is_some());
        // SAFETY: the layout is never empty, and every byte up to `shape.end` is written.
        unsafe {
            let mut entry = Self(word(tag, alloc::alloc(shape.layout()), shape.layout()));
            entry.write_prefix(header, shape, deadline, large);
            let base = entry.base();
            ptr::copy_nonoverlapping(key.as_ptr(), base.add(shape.key_start), key.len());
            ptr::copy_nonoverlapping(
                payload.as_ptr(),
                base.add(shape.payload_start),
                payload.len(),
            );
            entry
        }
    }

    /// Writes all that precedes the key.
    ///
    /// # Safety
    /// The allocation has `shape`'s layout, and `shape` agrees with `deadline`.
    #[inline]
    unsafe fn write_prefix(
        &mut self,
        header: u32,
        shape: Shape,
        deadline: Option<UnixMillis>,
        large: bool,
    ) {
        let length = |len: usize| u32::try_from(len).expect("a length under 4 GB");
        let (key_len, payload_len) = (length(shape.key_len()), length(shape.payload_len()));
        let key_code = key_len.min(LONG_KEY);
        let payload_code = match payload_len {
            _ if large => LARGE_PAYLOAD,
            LARGE_PAYLOAD.. => LONG_PAYLOAD,
            short => short,
        };
        let header = header & (KIND_MASK | EPOCH | u32::MAX << USAGE_SHIFT)
            | if deadline.is_some() { HAS_DEADLINE } else { 0 }
            | key_code << KEY_SHIFT
            | payload_code << PAYLOAD_SHIFT;

        let mut next = self.base().cast::<u32>();
        // SAFETY: `Shape::new` left room for exactly these fields.
        unsafe {
            next.write(header);
            if key_code == LONG_KEY {
                next = next.add(1);
                next.write(key_len);
            }
            if payload_code == LONG_PAYLOAD {
                next = next.add(1);
                next.write(payload_len);
            }
            if let Some(deadline) = deadline {
                next.add(1).cast::<UnixMillis>().write_unaligned(deadline);
            }
        }
    }

    fn with_large<T: Collection>(&self, large: T) -> Self {
        let address = Box::into_raw(Box::new(large))
            .expose_provenance()
            .to_ne_bytes();
        let header = self.header() & !KIND_MASK | T::TYPE as u32;
        Self::build(
            self.tag(),
            header,
            self.key(),
            self.deadline(),
            &address,
            true,
        )
    }

    /// A second entry with the same payload. If that is large, [`Self::move_to`] must follow.
    fn copy_bits(&self, tag: Tag, key: &[u8], deadline: Option<UnixMillis>) -> Self {
        Self::build(
            tag,
            self.header(),
            key,
            deadline,
            self.payload(),
            self.is_large(),
        )
    }

    /// Becomes `copy`, which takes over the large value if there is one.
    fn move_to(&mut self, copy: Self) {
        // SAFETY: the layout is the allocation's, and the freed entry is overwritten undropped.
        unsafe {
            alloc::dealloc(self.base(), self.shape().layout());
            ptr::write(self, copy);
        }
    }

    #[inline]
    fn large_pointer<T: Collection>(&self) -> Option<*mut T> {
        if !self.is_large() || self.header() & KIND_MASK != T::TYPE as u32 {
            return None;
        }
        let address = usize::from_ne_bytes(*self.payload().first_chunk()?);
        Some(ptr::with_exposed_provenance_mut(address))
    }

    #[inline]
    fn base(&self) -> *mut u8 {
        let address = (self.0.get() & ((1 << ADDRESS_BITS) - 1)) as usize * ALIGN;
        ptr::with_exposed_provenance_mut(address)
    }

    #[inline]
    fn header(&self) -> u32 {
        // SAFETY: every entry starts with an aligned header.
        unsafe { self.base().cast::<u32>().read() }
    }

    /// Callers keep the length codes and the deadline flag as they are.
    #[inline]
    fn set_header(&mut self, header: u32) {
        // SAFETY: as in `header`, and the entry is borrowed exclusively.
        unsafe { self.base().cast::<u32>().write(header) }
    }

    #[inline]
    fn shape(&self) -> Shape {
        let header = self.header();
        let mut at = WORD_BYTES;
        let mut next_length = || {
            // SAFETY: this is called once for each length that the header says is there.
            let len = unsafe { self.base().add(at).cast::<u32>().read() };
            at += WORD_BYTES;
            len as usize
        };
        let key_len = match header >> KEY_SHIFT & LONG_KEY {
            LONG_KEY => next_length(),
            short => short as usize,
        };
        let payload_len = match header >> PAYLOAD_SHIFT & LONG_PAYLOAD {
            LONG_PAYLOAD => next_length(),
            LARGE_PAYLOAD => POINTER_BYTES,
            short => short as usize,
        };
        let key_start = at + DEADLINE_BYTES * usize::from(header & HAS_DEADLINE != 0);
        Shape {
            key_start,
            payload_start: key_start + key_len,
            end: key_start + key_len + payload_len,
        }
    }

    #[inline]
    fn payload(&self) -> &[u8] {
        let shape = self.shape();
        self.part(shape.payload_start..shape.end)
    }

    /// Callers take `range` from the entry's shape.
    #[inline]
    fn part(&self, range: Range<usize>) -> &[u8] {
        // SAFETY: all bytes within the shape are initialised.
        unsafe { slice::from_raw_parts(self.base().add(range.start), range.end - range.start) }
    }

    #[inline]
    fn part_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        // SAFETY: as in `part`, and the entry is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.base().add(range.start), range.end - range.start) }
    }
}

#[inline]
fn kind_of(value_type: Option<ValueType>) -> u32 {
    value_type.map_or(INTEGER_KIND, |value_type| value_type as u32)
}

#[inline]
fn word(tag: Tag, memory: *mut u8, layout: Layout) -> NonZeroU64 {
    let address = (memory.expose_provenance() / ALIGN) as u64;
    assert!(address >> ADDRESS_BITS == 0, "addresses fit 48 bits");
    let address = NonZeroU64::new(address).unwrap_or_else(|| alloc::handle_alloc_error(layout));
    address | u64::from(tag.index()) << ADDRESS_BITS
}

/// Quick at any size: a large value shares its pages with the clone.
impl Clone for Entry {
    fn clone(&self) -> Self {
        with_collection!(self.value_type(), T => match self.large::<T>() {
            Some(large) => self.with_large(large.clone()),
            None => self.copy_bits(self.tag(), self.key(), self.deadline()),
        })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        with_collection!(self.value_type(), T => if let Some(large) = self.large_pointer::<T>() {
            // SAFETY: the pointer came from a box of this type, which the entry owns.
            drop(unsafe { Box::from_raw(large) });
        });
        // SAFETY: the layout is the allocation's.
        unsafe { alloc::dealloc(self.base(), self.shape().layout()) }
    }
}
