//! Streams: `nodes | length | last id | counters | groups | producers`.
//!
//! Each newer kind of record adds parts to the one before, so kinds are compared by order.

mod groups;
mod nodes;

use minium_collections::Stream;
use minium_collections::stream::{Idempotence, Retention, StreamId};

pub(crate) use self::groups::stand_in_name;
use crate::error::{Result, ensure};
use crate::format::kind;
use crate::input::Input;
use crate::output::Output;

pub(crate) fn read(input: &mut Input, kind: u8, stream: &mut Stream) -> Result<()> {
    for _ in 0..input.length()? {
        nodes::read(input, stream)?;
    }
    let len = stream.len() as u64;
    ensure(input.length()? == len, "a wrong length of stream")?;
    let last_id = read_id(input)?;
    ensure(last_id >= stream.last_id, "an entry after the last id")?;
    stream.last_id = last_id;

    if kind >= kind::STREAM_WITH_COUNTERS {
        let _first_id = read_id(input)?;
        stream.max_deleted_id = read_id(input)?;
        stream.entries_added = input.length()?;
        ensure(stream.entries_added >= len, "more entries than were added")?;
    }
    for _ in 0..input.length()? {
        groups::read(input, kind, stream)?;
    }
    if kind >= kind::STREAM_WITH_PRODUCERS {
        let idempotence = read_producers(input)?;
        let is_unused = idempotence.retention() == Retention::DEFAULT
            && (idempotence.added, idempotence.duplicates) == (0, 0);
        stream.idempotence = (!is_unused).then(|| Box::new(idempotence));
    }
    Ok(())
}

pub(crate) fn write(output: &mut impl Output, stream: &Stream, kind: u8) {
    nodes::write_all(output, stream);
    output.count(stream.len());
    for id in [stream.last_id, stream.first_id(), stream.max_deleted_id] {
        write_id(output, id);
    }
    output.length(stream.entries_added);

    output.count(stream.group_count());
    for (name, group) in stream.groups() {
        groups::write(output, kind, name, group);
    }
    if kind >= kind::STREAM_WITH_PRODUCERS {
        let unused = Idempotence::new(Retention::DEFAULT);
        write_producers(output, stream.idempotence.as_deref().unwrap_or(&unused));
    }
}

pub(crate) fn read_producers(input: &mut Input) -> Result<Idempotence> {
    let (seconds, tokens) = (input.length()?, input.length()? as usize);
    ensure(seconds > 0 && tokens > 0, "a retention of nothing")?;
    let mut idempotence = Idempotence::new(Retention { seconds, tokens });
    for _ in 0..input.length()? {
        let producer = input.string()?.to_vec();
        for _ in 0..input.length()? {
            let token = input.string()?.to_vec();
            idempotence.record(&producer, &token, read_id(input)?);
        }
    }
    idempotence.added = input.length()?;
    idempotence.duplicates = input.length()?;
    Ok(idempotence)
}

pub(crate) fn write_producers(output: &mut impl Output, idempotence: &Idempotence) {
    output.length(idempotence.retention().seconds);
    output.count(idempotence.retention().tokens);
    output.count(idempotence.producers(0).count());
    for (producer, tokens) in idempotence.producers(0) {
        output.string(producer);
        output.count(tokens.len());
        for (token, id) in tokens {
            output.string(token);
            write_id(output, id);
        }
    }
    output.length(idempotence.added);
    output.length(idempotence.duplicates);
}

fn read_id(input: &mut Input) -> Result<StreamId> {
    Ok(StreamId::new(input.length()?, input.length()?))
}

fn write_id(output: &mut impl Output, id: StreamId) {
    output.length(id.ms);
    output.length(id.seq);
}

pub(crate) fn read_raw_id(input: &mut Input) -> Result<StreamId> {
    Ok(u128::from_be_bytes(input.array()?).into())
}

pub(crate) fn write_raw_id(output: &mut impl Output, id: StreamId) {
    output.raw(&u128::from(id).to_be_bytes());
}
