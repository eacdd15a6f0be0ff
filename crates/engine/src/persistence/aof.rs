//! Importing the append-only files of Redis and Valkey.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use minium_log::{File, FileReader};
use minium_rdb::{Reader, Record};
use minium_resp::split_arguments;

use super::error::Problem;
use super::load::{Loader, Role};
use super::replay::{OnFailure, Replayer};
use super::snapshot::TIME_FIELD;
use super::store::Store;

const CHUNK_BYTES: u64 = 256 << 10;
const MAX_MANIFEST_BYTES: u64 = 1 << 20;
/// How far the file system's clock may be from the peer's.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

pub(super) fn size(store: &Store) -> Result<u64, Problem> {
    let sizes = parts(store)?
        .into_iter()
        .map(|name| store.disk.open(&name)?.size());
    Ok(sizes.sum::<io::Result<u64>>()?)
}

/// Whether the dump's moment came after the last append. A peer whose `appendonly` was turned
/// off leaves such files behind.
pub(super) fn is_older_than_dump(store: &Store) -> bool {
    let appended_at = || {
        let last = parts(store).ok()?.pop()?;
        store.folder.as_ref()?.modified(&last).ok()
    };
    let age = || dump_time(store)?.duration_since(appended_at()?).ok();
    age().is_some_and(|age| age > CLOCK_SLACK)
}

/// The time that the dump states, which copying it does not change.
fn dump_time(store: &Store) -> Option<SystemTime> {
    let file = FileReader::new(store.disk.open(&store.dump_name).ok()?);
    let mut records = Reader::new(file).ok()?;
    while let Record::Aux { name, value } = records.next()?.ok()? {
        if name == TIME_FIELD {
            let seconds = minium_text::parse_int(&value)?.try_into().ok()?;
            return UNIX_EPOCH.checked_add(Duration::from_secs(seconds));
        }
    }
    None
}

pub(super) fn load(loader: &mut Loader, store: &Store) -> Result<(), Problem> {
    let parts = parts(store)?;
    for (index, name) in parts.iter().enumerate() {
        let file = store.disk.open(name)?;
        let mut magic = [0; 5];
        file.read_at(0, &mut magic)?;
        let start = match &magic {
            b"REDIS" | b"VALKE" => {
                loader.load_rdb(name, FileReader::new(Arc::clone(&file)), Role::Preamble)?
            }
            _ => 0,
        };
        let end = content_end(&*file)?.max(start);
        let (used, in_block) = replay(loader, name, &file, start, end)?;

        // As in the peers, only the file that was being appended to may be cut short.
        let size = file.size()?;
        if (used < size || in_block) && index + 1 < parts.len() {
            return Err(Problem::unloadable(
                name,
                format_args!("it breaks off at byte {used}"),
            ));
        }
        if used < size {
            let dropped = size - used;
            tracing::warn!("Dropped a torn tail of {dropped} bytes from offset {used} of {name}");
        }
        if in_block {
            tracing::warn!("Dropped the unfinished transaction at the end of {name}");
        }
        loader.finished_bytes += size;
    }
    Ok(())
}

/// Returns where the last whole command ends, and whether that is inside a `MULTI` block.
fn replay(
    loader: &mut Loader,
    name: &str,
    file: &Arc<dyn File>,
    start: u64,
    end: u64,
) -> Result<(u64, bool), Problem> {
    let mut source = FileReader::starting_at(Arc::clone(file), start).take(end - start);
    let mut replayer = Replayer::new(0, OnFailure::Stop);
    let (mut buffer, mut position) = (Vec::new(), start);
    while source.by_ref().take(CHUNK_BYTES).read_to_end(&mut buffer)? > 0 {
        let mut used = 0;
        let fed = replayer.feed(loader.executor, &buffer, &mut used);
        position += used as u64;
        fed.map_err(|why| Problem::unloadable(name, format_args!("{why} (at byte {position})")))?;
        buffer.drain(..used);
        loader.report_progress(position)?;
    }
    Ok((position, replayer.is_in_block()))
}

/// The size of a file without the zeros that a power cut may have left at its end.
fn content_end(file: &dyn File) -> io::Result<u64> {
    let mut end = file.size()?;
    let mut chunk = vec![0; CHUNK_BYTES as usize];
    while end > 0 {
        let start = end.saturating_sub(CHUNK_BYTES);
        let count = file.read_at(start, &mut chunk[..(end - start) as usize])?;
        if let Some(last) = chunk[..count].iter().rposition(|&byte| byte != 0) {
            return Ok(start + last as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}

/// The files to load, in order.
fn parts(store: &Store) -> Result<Vec<String>, Problem> {
    if store.aof_names()?.first() == Some(&store.aof_name) {
        return Ok(vec![store.aof_name.clone()]);
    }
    let name = store.aof_manifest_name();
    let missing = || Problem::unloadable(&name, "it is missing; is --appendfilename right?");
    let mut text = String::new();
    let manifest = FileReader::new(store.open_if_there(&name)?.ok_or_else(missing)?);
    manifest
        .take(MAX_MANIFEST_BYTES)
        .read_to_string(&mut text)?;

    let mut parts = Vec::new();
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let unreadable =
            || Problem::unloadable(&name, format_args!("the line {line:?} is unclear"));
        let (file, kind) = read_line(line).ok_or_else(unreadable)?;
        let path = format!("{}/{file}", store.aof_folder);
        match kind.as_str() {
            "b" => parts.insert(0, path),
            "i" => parts.push(path),
            // History, which a newer base has replaced.
            "h" => {}
            _ => return Err(unreadable()),
        }
    }
    Ok(parts)
}

/// The file and the type that a line of pairs such as `file x seq 1 type b` gives.
fn read_line(line: &str) -> Option<(String, String)> {
    let words = split_arguments(line.as_bytes())?;
    let value = |name: &[u8]| {
        let [_, value] = words.as_chunks().0.iter().find(|[key, _]| key == name)?;
        String::from_utf8(value.clone()).ok()
    };
    Some((
        value(b"file").filter(|file| !file.contains('/'))?,
        value(b"type")?,
    ))
}
