//! Parts of strings.

use minium_collections::{Edit, Text};

use super::check_length;
use crate::index_range;
use crate::prelude::*;

/// Returns the length of a string.
#[command(string, arity = 2, readonly, fast, keys = inspect(1), syntax = "key")]
fn strlen(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    reply.count(txn.text(args.parse()?)?.map_or(0, |text| text.len()));
    Ok(())
}

/// Returns the bytes between two offsets, both included.
#[command(string, arity = 4, readonly, keys = read(1), syntax = "key start end")]
#[command(string, name = "substr", arity = 4, readonly, keys = read(1), syntax = "key start end")]
fn getrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, start, end) = args.parse()?;
    let text = txn.text(key)?;
    let text = text.as_deref().unwrap_or_default();
    reply.bulk(&text[index_range::resolve_in_string(start, end, text.len())]);
    Ok(())
}

/// Adds bytes to the end of a string.
#[command(string, arity = 3, write, denyoom, fast, keys = insert(1), syntax = "key value")]
fn append(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, bytes) = args.parse()?;
    let max_bytes = txn.policy.max_string_bytes;
    let len = txn.update(key, Event::string("append"), |text: &mut Edit<Text>| {
        let end = text.text().len();
        write_at(text, end, bytes, max_bytes)
    })?;
    reply.count(len);
    Ok(())
}

/// Overwrites part of a string, padding it with zero bytes if it is too short.
#[command(string, arity = 4, write, denyoom, keys = modify(1), syntax = "key offset value")]
fn setrange(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, offset, bytes) = args.parse::<(Key, i64, &[u8])>()?;
    let offset = usize::try_from(offset).map_err(|_| Error::Fixed("ERR offset is out of range"))?;
    let max_bytes = txn.policy.max_string_bytes;
    let len = txn.update(
        key,
        Event::string("setrange"),
        |text: &mut Edit<Text>| match bytes {
            [] => Ok(text.text().len()),
            _ => write_at(text, offset, bytes, max_bytes),
        },
    )?;
    reply.count(len);
    Ok(())
}

/// Returns the string's new length.
fn write_at(text: &mut Edit<Text>, offset: usize, bytes: &[u8], max_bytes: usize) -> Result<usize> {
    let end = offset + bytes.len();
    check_length(end, max_bytes)?;
    let whole = text.padded_mut(end);
    whole[offset..end].copy_from_slice(bytes);
    Ok(whole.len())
}
