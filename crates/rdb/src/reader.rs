//! Reads a file, record by record.

use std::io::Read;

use minium_collections::{Entry, UnixMillis};

use crate::decode::{self, Decoder};
use crate::error::{Error, Fault, Result};
use crate::format::{self, opcode};
use crate::input::Input;

pub enum Record {
    /// A fact about the file, such as `repl-id`.
    Aux { name: Vec<u8>, value: Vec<u8> },
    /// The source of a function library.
    Function(Vec<u8>),
    /// How many keys the writer says that a database has. Nothing checks the claim.
    SizeHint { db: u64, keys: u64 },
    /// A key, whose deadlines may have passed.
    Key { db: u64, entry: Entry },
}

/// Yields the records of a file. It has a buffer of its own, and holds one value at a time.
///
/// The checksum comes last, so records can be trusted only once the iterator has ended.
pub struct Reader<'a> {
    decoder: Decoder<'a>,
    db: u64,
    key: Vec<u8>,
    /// Whether a fault now would lie in the value of `key`.
    in_value: bool,
    ended: bool,
}

impl<'a> Reader<'a> {
    /// Reads the header.
    pub fn new(source: impl Read + 'a) -> Result<Self, Error> {
        let mut input = Input::new(source);
        let version = read_version(&mut input).map_err(|fault| Error {
            fault,
            offset: 0,
            key: None,
        })?;
        Ok(Self {
            decoder: Decoder::new(input, version),
            db: 0,
            key: Vec::new(),
            in_value: false,
            ended: false,
        })
    }

    pub fn version(&self) -> u16 {
        self.decoder.version
    }

    /// How many bytes the records so far take.
    pub fn offset(&self) -> u64 {
        self.decoder.input.offset()
    }

    /// What follows the records so far, such as the commands of an append-only file.
    pub fn into_rest(self) -> impl Read + 'a {
        self.decoder.input.into_rest()
    }

    fn read_record(&mut self) -> Result<Option<Record>> {
        let mut deadline = None;
        loop {
            let input = &mut self.decoder.input;
            match input.byte()? {
                opcode::END => return self.verify_checksum().map(|()| None),
                opcode::SELECT => self.db = input.length()?,
                opcode::DEADLINE_MILLIS => deadline = Some(input.time()?),
                opcode::DEADLINE_SECONDS => {
                    let seconds = u32::from_le_bytes(input.array()?);
                    deadline = Some(UnixMillis::from(seconds) * 1000);
                }
                opcode::AUX => {
                    let (name, value) = (input.string()?.to_vec(), input.string()?.to_vec());
                    return Ok(Some(Record::Aux { name, value }));
                }
                opcode::FUNCTION => return Ok(Some(Record::Function(input.string()?.to_vec()))),
                opcode::SIZE_HINT => {
                    let (keys, _expiring) = (input.length()?, input.length()?);
                    return Ok(Some(Record::SizeHint { db: self.db, keys }));
                }
                // Hints for the peers' eviction and for their tables.
                opcode::FREQUENCY => _ = input.byte()?,
                opcode::IDLE => _ = input.length()?,
                opcode::SLOT_SIZES => _ = (input.length()?, input.length()?, input.length()?),

                opcode::MODULE_AUX => return Err(decode::module_fault(input.length()?)),
                opcode::FUNCTION_PRERELEASE => {
                    return Err(Fault::Unsupported("a function of a Redis 7.0 prerelease"));
                }
                opcode::KEY_METADATA_OR_SLOT_IMPORT => {
                    return Err(Fault::Unsupported(match self.version() {
                        format::VALKEY_VERSION => "an unfinished import of cluster slots",
                        _ => "a module's metadata on a key",
                    }));
                }
                kind => {
                    // Old releases could save an empty collection, which stands for no key.
                    if let Some(entry) = self.read_key(kind, deadline.take())? {
                        return Ok(Some(Record::Key { db: self.db, entry }));
                    }
                }
            }
        }
    }

    fn read_key(&mut self, kind: u8, deadline: Option<UnixMillis>) -> Result<Option<Entry>> {
        self.decoder.input.string_into(&mut self.key)?;
        self.in_value = true;
        let entry = self.decoder.value(kind, &self.key, deadline)?;
        self.in_value = false;
        Ok(entry)
    }

    fn verify_checksum(&mut self) -> Result<()> {
        if self.version() < format::FIRST_VERSION_WITH_CHECKSUM {
            return Ok(());
        }
        let computed = self.decoder.input.checksum();
        match u64::from_le_bytes(self.decoder.input.array()?) {
            // Zero is what `rdbchecksum no` writes.
            stated if stated == computed || stated == 0 => Ok(()),
            _ => Err(Fault::Checksum),
        }
    }
}

/// Ends after the first error.
impl Iterator for Reader<'_> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let record = self.read_record().map_err(|fault| Error {
            fault,
            offset: self.offset(),
            key: self.in_value.then(|| self.key.clone()),
        });
        self.ended = !matches!(record, Ok(Some(_)));
        record.transpose()
    }
}

fn read_version(input: &mut Input) -> Result<u16> {
    let header = str::from_utf8(input.take(format::HEADER_BYTES)?).unwrap_or_default();
    let version = [format::REDIS_MAGIC, format::VALKEY_MAGIC]
        .iter()
        .find_map(|magic| header.strip_prefix(magic)?.parse().ok())
        .ok_or(Fault::NotRdb)?;
    if !format::is_known_version(version) {
        return Err(Fault::Version(version));
    }
    Ok(version)
}
