//! Builds values out of every encoding that the peers have used for them.
//!
//! A count only bounds a loop whose every turn consumes input, so a false one costs nothing.

use minium_collections::{
    Batch, Collection, Edit, Entry, Hash, List, Set, SortedSet, Stream, Tag, UnixMillis, hash_bytes,
};

use crate::error::{Fault, Result, ensure};
use crate::format::{VALKEY_NO_DEADLINE, VALKEY_VERSION, kind};
use crate::input::Input;
use crate::packed::{Element, Elements, Packing};
use crate::{annex, stream};

/// A list is built this much at a time. The other collections are gathered whole.
const BATCH_BYTES: usize = 16 * 1024;

/// The two kinds of node in a list of listpacks.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

/// In place of the length of a score's text.
const SCORE_NAN: u8 = 253;
const SCORE_INFINITY: u8 = 254;
const SCORE_NEGATIVE_INFINITY: u8 = 255;

pub(crate) struct Decoder<'a> {
    pub input: Input<'a>,
    pub version: u16,
    /// The members of the collection that is being read.
    batch: Batch,
    /// A field, kept while its value and deadline are read.
    name: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub fn new(input: Input<'a>, version: u16) -> Self {
        Self {
            input,
            version,
            batch: Batch::default(),
            name: Vec::new(),
        }
    }

    /// Reads a value with its annex. `None` if it is an empty collection.
    pub fn value(
        &mut self,
        kind: u8,
        key: &[u8],
        deadline: Option<UnixMillis>,
    ) -> Result<Option<Entry>> {
        let tag = Tag::of(hash_bytes(key));
        let start = Start { tag, key, deadline };
        match kind {
            kind::STRING => {
                let text = self.input.string()?;
                Ok(Some(Entry::new_text(tag, key, text, deadline)))
            }
            kind::LIST | kind::LIST_ZIPLIST | kind::LIST_OF_ZIPLISTS | kind::LIST_OF_LISTPACKS => {
                self.collection(start, kind, Self::list)
            }
            kind::SET | kind::SET_INTSET | kind::SET_LISTPACK => {
                self.collection(start, kind, Self::set)
            }
            kind::SORTED_SET
            | kind::SORTED_SET_TEXT_SCORES
            | kind::SORTED_SET_ZIPLIST
            | kind::SORTED_SET_LISTPACK => self.collection(start, kind, Self::sorted_set),
            kind::HASH | kind::HASH_ZIPMAP | kind::HASH_ZIPLIST | kind::HASH_LISTPACK => {
                self.collection(start, kind, Self::hash)
            }
            kind::STREAM | kind::STREAM_WITH_COUNTERS | kind::STREAM_WITH_ACTIVE_TIMES => {
                self.collection(start, kind, Self::stream)
            }
            kind::MODULE | kind::MODULE_PRERELEASE => Err(module_fault(self.input.length()?)),

            _ if self.version == VALKEY_VERSION => match kind {
                kind::VALKEY_EXPIRING_HASH => self.collection(start, kind, Self::valkey_hash),
                _ => Err(Fault::UnknownKind(kind)),
            },
            kind::EXPIRING_HASH | kind::EXPIRING_HASH_PRERELEASE => {
                self.collection(start, kind, Self::expiring_hash)
            }
            kind::EXPIRING_HASH_LISTPACK | kind::EXPIRING_HASH_LISTPACK_PRERELEASE => {
                self.collection(start, kind, Self::expiring_packed_hash)
            }
            kind::STREAM_WITH_PRODUCERS | kind::STREAM_WITH_RELEASES => {
                self.collection(start, kind, Self::stream)
            }
            kind::ARRAY => Err(Fault::Unsupported("Redis's array type")),
            _ => Err(Fault::UnknownKind(kind)),
        }
    }

    fn collection<T: Collection>(
        &mut self,
        start: Start,
        kind: u8,
        fill: fn(&mut Self, u8, &mut Edit<T>) -> Result<()>,
    ) -> Result<Option<Entry>> {
        let mut entry = Entry::new(start.tag, start.key, T::TYPE);
        entry.set_deadline(start.deadline);
        let mut edit = Edit::new(&mut entry).expect("made with this type");
        fill(self, kind, &mut edit)?;
        self.batch.clear(2 * BATCH_BYTES);
        if T::is_vacant(edit.view()) {
            return Ok(None);
        }
        annex::read(&mut self.input, &mut entry)?;
        Ok(Some(entry))
    }

    fn list(&mut self, kind: u8, list: &mut Edit<List>) -> Result<()> {
        let nodes = match kind {
            kind::LIST_ZIPLIST => 1,
            _ => self.input.length()?,
        };
        for _ in 0..nodes {
            if self.batch.bytes().len() + self.batch.len() > BATCH_BYTES {
                list.extend(&self.batch);
                self.batch.clear(2 * BATCH_BYTES);
            }
            match kind {
                kind::LIST => self.gather_string(),
                kind::LIST_OF_LISTPACKS => match self.input.length()? {
                    PLAIN_NODE => self.gather_string(),
                    PACKED_NODE => self.gather_packed(Packing::Listpack),
                    _ => Err(Fault::Damaged("an unknown form of list node")),
                },
                _ => self.gather_packed(Packing::Ziplist),
            }?;
        }
        list.extend(&self.batch);
        Ok(())
    }

    fn set(&mut self, kind: u8, set: &mut Edit<Set>) -> Result<()> {
        match kind {
            kind::SET_INTSET => self.gather_packed(Packing::Intset),
            kind::SET_LISTPACK => self.gather_packed(Packing::Listpack),
            _ => (0..self.input.length()?).try_for_each(|_| self.gather_string()),
        }?;
        Ok(set.load(&self.batch)?)
    }

    fn sorted_set(&mut self, kind: u8, set: &mut Edit<SortedSet>) -> Result<()> {
        let scores = match kind {
            kind::SORTED_SET_ZIPLIST => self.gather_packed_scored(Packing::Ziplist),
            kind::SORTED_SET_LISTPACK => self.gather_packed_scored(Packing::Listpack),
            _ => (0..self.input.length()?)
                .map(|_| self.gather_string().and_then(|()| self.score(kind)))
                .collect(),
        }?;
        let are_numbers = !scores.iter().any(|score| score.is_nan());
        ensure(are_numbers, "a score that is not a number")?;
        Ok(set.load(&mut self.batch.iter().zip(scores).collect::<Vec<_>>())?)
    }

    /// Gathers the members, and returns their scores.
    fn gather_packed_scored(&mut self, packing: Packing) -> Result<Vec<f64>> {
        let mut elements = Elements::new(packing, self.input.string()?)?;
        let mut scores = Vec::new();
        while let Some(member) = elements.next()? {
            self.batch.push(&member.text());
            scores.push(match elements.required()? {
                Element::Integer(integer) => integer as f64,
                Element::String(text) => parse_score(text),
            });
        }
        Ok(scores)
    }

    fn score(&mut self, kind: u8) -> Result<f64> {
        if kind == kind::SORTED_SET {
            return self.input.array().map(f64::from_le_bytes);
        }
        Ok(match self.input.byte()? {
            SCORE_NAN => f64::NAN,
            SCORE_INFINITY => f64::INFINITY,
            SCORE_NEGATIVE_INFINITY => f64::NEG_INFINITY,
            len => parse_score(self.input.take(len.into())?),
        })
    }

    fn hash(&mut self, kind: u8, hash: &mut Edit<Hash>) -> Result<()> {
        match kind {
            kind::HASH_ZIPMAP => self.gather_packed(Packing::Zipmap),
            kind::HASH_ZIPLIST => self.gather_packed(Packing::Ziplist),
            kind::HASH_LISTPACK => self.gather_packed(Packing::Listpack),
            _ => (0..self.input.length()?).try_for_each(|_| {
                self.gather_string()?;
                self.gather_string()
            }),
        }?;
        ensure(self.batch.len().is_multiple_of(2), "a missing element")?;
        Ok(hash.load(&self.batch)?)
    }

    fn valkey_hash(&mut self, _kind: u8, hash: &mut Edit<Hash>) -> Result<()> {
        for _ in 0..self.input.length()? {
            self.field(hash)?;
            match self.input.time()? {
                VALKEY_NO_DEADLINE => {}
                deadline => annex::set_deadline(hash, &self.name, deadline)?,
            }
        }
        Ok(())
    }

    /// Before each field is zero, or its deadline counted from just before the earliest one.
    fn expiring_hash(&mut self, kind: u8, hash: &mut Edit<Hash>) -> Result<()> {
        let base = match kind {
            kind::EXPIRING_HASH => self.input.time()?.wrapping_sub(1),
            _ => 0,
        };
        for _ in 0..self.input.length()? {
            let delay = self.input.length()?;
            self.field(hash)?;
            if delay != 0 {
                annex::set_deadline(hash, &self.name, base.wrapping_add_unsigned(delay))?;
            }
        }
        Ok(())
    }

    fn expiring_packed_hash(&mut self, kind: u8, hash: &mut Edit<Hash>) -> Result<()> {
        if kind == kind::EXPIRING_HASH_LISTPACK {
            let _earliest_deadline = self.input.time()?;
        }
        let mut elements = Elements::new(Packing::Listpack, self.input.string()?)?;
        while let Some(name) = elements.next()? {
            add_field(hash, &name.text(), &elements.required()?.text())?;
            match elements.required()?.integer()? {
                0 => {}
                deadline => annex::set_deadline(hash, &name.text(), deadline)?,
            }
        }
        Ok(())
    }

    /// Reads a field and its value, and leaves the field in `self.name`.
    fn field(&mut self, hash: &mut Edit<Hash>) -> Result<()> {
        self.input.string_into(&mut self.name)?;
        add_field(hash, &self.name, self.input.string()?)
    }

    #[inline]
    fn gather_string(&mut self) -> Result<()> {
        self.batch.push(self.input.string()?);
        Ok(())
    }

    fn gather_packed(&mut self, packing: Packing) -> Result<()> {
        let mut elements = Elements::new(packing, self.input.string()?)?;
        while let Some(element) = elements.next()? {
            match element {
                Element::String(string) => self.batch.push(string),
                Element::Integer(_) => self.batch.push(&element.text()),
            }
        }
        Ok(())
    }

    fn stream(&mut self, kind: u8, stream: &mut Edit<Stream>) -> Result<()> {
        stream::read(&mut self.input, kind, stream.stream_mut())
    }
}

/// What an entry has before it has a value.
struct Start<'a> {
    tag: Tag,
    key: &'a [u8],
    deadline: Option<UnixMillis>,
}

#[inline]
fn add_field(hash: &mut Edit<Hash>, name: &[u8], value: &[u8]) -> Result<()> {
    ensure(hash.insert(name, value), "a repeated member")
}

fn parse_score(text: &[u8]) -> f64 {
    minium_text::parse_float(text).unwrap_or(f64::NAN)
}

/// A module's id spells its name in nine characters of six bits, above ten bits of version.
pub(crate) fn module_fault(id: u64) -> Fault {
    const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let letter = |place: u32| char::from(ALPHABET[(id >> (10 + 6 * place)) as usize % 64]);
    Fault::Module((0..9).rev().map(letter).collect())
}
