//! The payloads of `DUMP` and `FUNCTION DUMP`: `records | version (2) | checksum (8)`.

use minium_collections::Entry;

use crate::decode::Decoder;
use crate::error::{Fault, Result, ensure};
use crate::format::{self, opcode};
use crate::input::Input;
use crate::output::Output;
use crate::{Dialect, Losses, annex, encode};

/// Marks a payload with an annex. The peers refuse it, rather than restore part of a value.
const ANNEXED_VERSION: u16 = u16::from_le_bytes(*b"Mn");

/// Serialises a value, without its key and the key's deadline, for as many servers as can hold
/// all of it: both peers, else Redis, else only Minium.
pub fn dump(entry: &Entry) -> Vec<u8> {
    let mut dialects = [Dialect::Portable, Dialect::Redis].into_iter();
    let lossless = dialects.find(|&dialect| Losses::of(entry, dialect).is_empty());
    let kind = encode::kind(entry, lossless.unwrap_or(Dialect::Portable));

    let mut payload = vec![kind];
    encode::value(&mut payload, entry, kind);
    if lossless.is_none() {
        annex::write(&mut payload, entry);
    }
    seal(payload, lossless.map_or(ANNEXED_VERSION, Dialect::version))
}

/// Makes an entry out of a payload, which may be hostile.
pub fn restore(key: &[u8], payload: &[u8]) -> Result<Entry> {
    let (records, version) = unseal(payload)?;
    let mut decoder = Decoder::new(Input::from_bytes(records), version);
    let kind = decoder.input.byte()?;
    let entry = decoder.value(kind, key, None)?;
    ensure(decoder.input.is_drained(), "bytes after the value")?;
    entry.ok_or(Fault::Damaged("an empty collection"))
}

/// Whether a payload's version is one that both peers accept.
pub fn is_portable(payload: &[u8]) -> bool {
    split(payload).is_some_and(|(_, version, _)| version <= format::PORTABLE_VERSION)
}

/// Whether a payload's version is one that the reader of `dialect` accepts.
pub fn is_readable(payload: &[u8], dialect: Dialect) -> bool {
    let own_versions = match dialect {
        Dialect::Redis => format::PORTABLE_VERSION..=dialect.version(),
        Dialect::Portable | Dialect::Valkey => dialect.version()..=dialect.version(),
    };
    is_portable(payload) || split(payload).is_some_and(|(_, it, _)| own_versions.contains(&it))
}

/// Whether a payload has state that no peer can hold.
pub fn is_minium_only(payload: &[u8]) -> bool {
    split(payload).is_some_and(|(_, version, _)| version == ANNEXED_VERSION)
}

/// Serialises the sources of function libraries.
pub fn dump_functions<'a>(sources: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut payload = Vec::new();
    for source in sources {
        payload.function(source);
    }
    seal(payload, format::PORTABLE_VERSION)
}

/// The sources of the function libraries in a payload.
pub fn restore_functions(payload: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut input = Input::from_bytes(unseal(payload)?.0);
    let mut sources = Vec::new();
    while !input.is_drained() {
        match input.byte()? {
            opcode::FUNCTION => sources.push(input.string()?.to_vec()),
            other => return Err(Fault::UnknownKind(other)),
        }
    }
    Ok(sources)
}

fn seal(mut records: Vec<u8>, version: u16) -> Vec<u8> {
    records.raw(&version.to_le_bytes());
    records.raw(&checksum(&records).to_le_bytes());
    records
}

fn unseal(payload: &[u8]) -> Result<(&[u8], u16)> {
    let (records, version, stated) = split(payload).ok_or(Fault::Checksum)?;
    if !format::is_known_version(version) && version != ANNEXED_VERSION {
        return Err(Fault::Version(version));
    }
    // Zero is what tools write that do not compute one.
    if stated != 0 && stated != checksum(&payload[..payload.len() - size_of_val(&stated)]) {
        return Err(Fault::Checksum);
    }
    Ok((records, version))
}

fn split(payload: &[u8]) -> Option<(&[u8], u16, u64)> {
    let (rest, &checksum) = payload.split_last_chunk()?;
    let (records, &version) = rest.split_last_chunk()?;
    Some((
        records,
        u16::from_le_bytes(version),
        u64::from_le_bytes(checksum),
    ))
}

fn checksum(bytes: &[u8]) -> u64 {
    let mut checksum = format::checksum();
    checksum.update(bytes);
    checksum.finalize()
}
