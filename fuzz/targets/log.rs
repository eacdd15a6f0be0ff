//! However its files are damaged, a log gives back a prefix of what it was given, and repairs.

#![no_main]

use std::sync::Arc;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use minium_log::{Checkpoint, Disk, Log, Options, Recovery, SimulatedDisk, is_segment};

const OPTIONS: Options = Options {
    segment_bytes: 400,
    headroom_bytes: 300,
    ballast_bytes: 500,
    seed: 1,
};

fn write(input: &mut Unstructured) -> Result<(SimulatedDisk, Checkpoint, Vec<u8>)> {
    let disk = SimulatedDisk::new(1);
    let log = Log::create(Arc::new(disk.clone()), 0, OPTIONS).unwrap();
    let (checkpoint, mut stream) = (log.checkpoint(0).unwrap(), Vec::new());
    for number in 0..input.int_in_range(0..=12)? {
        let transaction = vec![number; input.int_in_range(1..=200)?];
        log.appender().append(&transaction);
        stream.extend(transaction);
        log.flush().unwrap();
        if input.arbitrary()? {
            log.sync().unwrap();
            log.maintain().unwrap();
        }
    }
    Ok((disk.kill(), checkpoint, stream))
}

fn damage(disk: &SimulatedDisk, input: &mut Unstructured) -> Result<()> {
    let mut segments = disk.list().unwrap();
    segments.retain(|name| is_segment(name));
    let (name, other) = (input.choose(&segments)?, input.choose(&segments)?);
    let file = disk.edit(name).unwrap();
    let position = input.int_in_range(0..=file.size().unwrap())?;
    match input.int_in_range(0..=4)? {
        0 => disk.remove(name),
        1 => disk.rename(name, other),
        2 => file.truncate(position),
        3 => file.write_at(position, input.arbitrary()?),
        // Copies have valid checksums, which random bytes never have.
        _ => {
            let mut copy = vec![0; input.int_in_range(1..=300)?];
            let source = disk.open(other).unwrap();
            let read = source.read_at(input.int_in_range(0..=600)?, &mut copy);
            file.write_at(position, &copy[..read.unwrap()])
        }
    }
    .unwrap();
    Ok(())
}

fn check(input: &mut Unstructured) -> Result<()> {
    let (disk, checkpoint, stream) = write(input)?;
    while !input.is_empty() {
        damage(&disk, input)?;
    }

    let mut recovery = Recovery::new(Arc::new(disk), checkpoint);
    let mut rest = &stream[..];
    loop {
        match recovery.read() {
            Ok(Some(bytes)) => rest = rest.strip_prefix(bytes).expect("bytes that were written"),
            Ok(None) => break drop(recovery.resume(OPTIONS).expect("a log that was read whole")),
            Err(_) => break drop(recovery.repair(2)),
        }
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    _ = check(&mut Unstructured::new(input));
});
