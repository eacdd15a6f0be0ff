//! The log against a plain model, on a disk that crashes, and under each fault in turn.

use std::io::{self, Read, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use fastrand::Rng;
use minium_log::{
    Checkpoint, Damage, Disk, Error, Fault, FileReader, Folder, Fsync, Keeper, Leftovers, Log,
    NewFile, Observer, Options, Priority, Reader, Recovery, SimulatedDisk, is_segment,
    remove_unfinished,
};

const FIRST: &str = "minium-00000001.log";

fn options(seed: u64) -> Options {
    Options {
        segment_bytes: 600,
        headroom_bytes: 200,
        ballast_bytes: 500,
        seed,
    }
}

fn shared(disk: &SimulatedDisk) -> Arc<dyn Disk> {
    Arc::new(disk.clone())
}

fn create(disk: &SimulatedDisk) -> (Arc<Log>, Checkpoint) {
    let log = Log::create(shared(disk), 0, options(7)).unwrap();
    let checkpoint = log.checkpoint(0).unwrap();
    (Arc::new(log), checkpoint)
}

fn replay(disk: Arc<dyn Disk>, checkpoint: Checkpoint) -> Result<(Vec<u8>, Recovery), Error> {
    let (mut recovery, mut stream) = (Recovery::new(disk, checkpoint), Vec::new());
    while let Some(bytes) = recovery.read()? {
        stream.extend_from_slice(bytes);
    }
    Ok((stream, recovery))
}

fn read_from(log: &Arc<Log>, offset: u64) -> Result<Vec<u8>, Error> {
    let (mut reader, mut stream) = (Reader::new(Arc::clone(log), offset)?, Vec::new());
    while reader.offset() < log.written() {
        stream.extend_from_slice(reader.read()?);
    }
    Ok(stream)
}

fn contents(disk: &dyn Disk, name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    FileReader::new(disk.open(name).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

/// A synced log of several segments whose process was killed, and the stream that it holds.
fn killed_log() -> (SimulatedDisk, Checkpoint, Vec<u8>) {
    let disk = SimulatedDisk::new(1);
    let (log, checkpoint) = create(&disk);
    let stream: Vec<u8> = (0..1000).map(|index| index as u8).collect();
    for transaction in stream.chunks(100) {
        log.appender().append(transaction);
        log.flush().unwrap();
        log.sync().unwrap();
        log.maintain().unwrap();
    }
    (disk.kill(), checkpoint, stream)
}

/// The last segment that has frames.
fn active_segment(disk: &SimulatedDisk) -> String {
    let mut segments = disk.list().unwrap();
    segments.retain(|name| is_segment(name));
    segments.swap_remove(segments.len() - 2)
}

struct Model {
    stream: Vec<u8>,
    boundaries: Vec<u64>,
    checkpoint: Checkpoint,
}

impl Model {
    fn step(&mut self, log: &Arc<Log>, disk: &SimulatedDisk, rng: &mut Rng) -> io::Result<()> {
        match rng.u8(..32) {
            0..12 => {
                let mut transaction = vec![0; rng.usize(1..120)];
                rng.fill(&mut transaction);
                if log.admits(transaction.len() as u64, Priority::Ordinary) {
                    self.boundaries.push(log.appender().append(&transaction));
                    self.stream.extend(transaction);
                }
            }
            12..20 => log.flush()?,
            20..22 => log.sync()?,
            22..26 => log.maintain()?,
            26 => log.age()?,
            27 | 28 => {
                if rng.bool() {
                    log.start_segment()?;
                }
                self.checkpoint = log.checkpoint(log.tail())?;
                let leftovers =
                    [Leftovers::Reuse, Leftovers::Remove][usize::from(rng.u8(..4) == 0)];
                let wanted = log.tail().saturating_sub(rng.u64(..300));
                log.drop_before(&self.checkpoint, wanted, leftovers)?;
            }
            29 => {
                let offset = rng.u64(log.start()..=log.written());
                let expected = &self.stream[offset as usize..log.written() as usize];
                match read_from(log, offset) {
                    Ok(stream) => assert_eq!(stream, expected),
                    Err(error) => assert!(disk.is_dead(), "{error}"),
                }
            }
            30 => match rng.u8(..8) {
                0 => disk.inject(Fault::Writes),
                1 => disk.inject(Fault::Sync),
                2 => disk.set_capacity(Some(disk.used_bytes())),
                _ => disk.inject(Fault::DeathAfter(rng.u64(..12))),
            },
            _ => {
                disk.heal();
                disk.set_capacity(None);
            }
        }
        Ok(())
    }
}

fn run_crash_schedule(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let mut disk = SimulatedDisk::new(seed);
    let (mut log, checkpoint) = create(&disk);
    let mut model = Model {
        stream: Vec::new(),
        boundaries: vec![0],
        checkpoint,
    };

    for _ in 0..3 {
        for _ in 0..rng.usize(..80) {
            if model.step(&log, &disk, &mut rng).is_err() && (disk.is_dead() || log.is_poisoned()) {
                break;
            }
        }
        let closed = rng.u8(..8) == 0 && log.close().is_ok();
        let mut promised = if log.is_poisoned() {
            log.synced()
        } else {
            log.written()
        };
        disk.set_capacity(None);

        // Recovery itself may crash, any number of times.
        log = loop {
            disk = if rng.bool() {
                promised = log.synced();
                disk.cut_power()
            } else {
                disk.kill()
            };
            let (stream, recovery) = replay(shared(&disk), model.checkpoint)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let (start, end) = (model.checkpoint.offset, recovery.offset());
            assert!(end >= promised, "seed {seed} lost data");
            assert!(
                model.boundaries.contains(&end),
                "seed {seed} split a transaction"
            );
            assert_eq!(
                stream,
                model.stream[start as usize..end as usize],
                "seed {seed}"
            );
            assert!(!closed || end == log.tail(), "seed {seed}");
            assert!(!recovery.was_closed() || end == log.tail(), "seed {seed}");

            disk.inject(Fault::DeathAfter(rng.u64(..30)));
            if remove_unfinished(&disk).is_ok()
                && let Ok(resumed) = recovery.resume(options(rng.u64(..)))
            {
                break Arc::new(resumed);
            }
        };
        disk.heal();
        model.stream.truncate(log.tail() as usize);
        model.boundaries.retain(|&boundary| boundary <= log.tail());
    }
}

#[test]
fn every_crash_schedule_recovers_a_prefix_with_all_that_was_promised() {
    (0..3000).for_each(run_crash_schedule);
}

#[test]
fn any_flipped_byte_of_synced_data_is_found_and_can_be_repaired() {
    let (sample, ..) = killed_log();
    for position in 0..contents(&sample, FIRST).len() as u64 {
        let (disk, checkpoint, stream) = killed_log();
        let flipped = contents(&disk, FIRST)[position as usize] ^ 0x10;
        disk.edit(FIRST)
            .unwrap()
            .write_at(position, &[flipped])
            .unwrap();
        let original = contents(&disk, FIRST);

        match replay(shared(&disk), checkpoint).map(drop) {
            Err(Error::Damaged(Damage::Corrupt { file, position: at })) => {
                assert!(file == FIRST && (at..at + 140).contains(&position));
            }
            other => panic!("byte {position}: {other:?}"),
        }

        let repair = Recovery::new(shared(&disk), checkpoint).repair(9).unwrap();
        assert_eq!(contents(&disk, &repair.kept[0]), original);
        let (prefix, _) = replay(shared(&disk), checkpoint).unwrap();
        assert!(stream.starts_with(&prefix));
        assert_eq!(prefix.len() + repair.lost_bytes as usize, stream.len());
    }
}

#[test]
fn damage_to_the_very_last_synced_write_is_not_taken_for_a_torn_tail() {
    let disk = SimulatedDisk::new(1);
    let (log, checkpoint) = create(&disk);
    log.appender().append(b"precious");
    log.flush().unwrap();
    log.sync().unwrap();
    log.maintain().unwrap();
    disk.edit(FIRST).unwrap().write_at(82, b"?").unwrap();
    assert!(matches!(
        replay(shared(&disk), checkpoint),
        Err(Error::Damaged(_))
    ));
}

#[test]
fn any_missing_segment_is_named() {
    for file in [FIRST.to_owned(), active_segment(&killed_log().0)] {
        let (disk, checkpoint, stream) = killed_log();
        disk.remove(&file).unwrap();
        match replay(shared(&disk), checkpoint).map(drop) {
            Err(Error::Damaged(damage)) => assert_eq!(damage, Damage::Missing { file }),
            other => panic!("{other:?}"),
        }
        Recovery::new(shared(&disk), checkpoint).repair(9).unwrap();
        assert!(stream.starts_with(&replay(shared(&disk), checkpoint).unwrap().0));
    }
}

#[test]
fn a_tail_of_zeros_is_dropped_and_reported() {
    let (disk, checkpoint, stream) = killed_log();
    let file = disk.edit(&active_segment(&disk)).unwrap();
    file.write_at(file.size().unwrap(), &[0; 4096]).unwrap();

    let (recovered, recovery) = replay(shared(&disk), checkpoint).unwrap();
    assert_eq!(recovered, stream);
    assert_eq!(recovery.torn_tail().unwrap().bytes, 4096);
    recovery.resume(options(2)).unwrap();
    assert_eq!(
        replay(shared(&disk), checkpoint).unwrap().1.torn_tail(),
        None
    );
}

#[test]
fn what_a_reused_file_held_before_is_no_torn_tail() {
    let disk = SimulatedDisk::new(1);
    let (log, _) = create(&disk);
    log.appender().append(&[7; 300]);
    log.start_segment().unwrap();
    let checkpoint = log.checkpoint(log.tail()).unwrap();
    log.drop_before(&checkpoint, log.tail(), Leftovers::Reuse)
        .unwrap();
    log.appender().append(b"one");
    log.start_segment().unwrap();
    log.appender().append(b"two");
    log.flush().unwrap();

    let (stream, recovery) = replay(shared(&disk.kill()), checkpoint).unwrap();
    assert_eq!(stream, b"onetwo");
    assert_eq!(recovery.torn_tail(), None);
}

#[test]
fn a_full_disk_refuses_writes_before_it_fails_one_and_lets_deletes_through() {
    let disk = SimulatedDisk::new(1);
    let (log, checkpoint) = create(&disk);
    disk.set_capacity(Some(5000));
    while log.admits(50, Priority::Ordinary) {
        log.appender().append(&[1; 50]);
        log.flush().unwrap();
        log.sync().unwrap();
        let _ = log.maintain();
    }
    assert!(log.trouble().is_some());
    assert!(log.admits(20, Priority::Freeing));

    disk.set_capacity(None);
    log.maintain().unwrap();
    assert!(log.admits(50, Priority::Ordinary));
    assert_eq!(log.trouble(), None);
    assert_eq!(
        replay(shared(&disk), checkpoint).unwrap().1.offset(),
        log.tail()
    );
}

#[test]
fn a_failed_write_is_held_back_and_retried() {
    let disk = SimulatedDisk::new(1);
    let (log, checkpoint) = create(&disk);
    disk.inject(Fault::Writes);
    log.appender().append(b"one");
    assert!(log.flush().is_err());
    log.appender().append(b"two");
    assert_eq!(log.safe(), 0);
    assert!(!log.admits(1, Priority::Freeing));

    disk.heal();
    log.maintain().unwrap();
    assert_eq!(log.safe(), 6);
    assert_eq!(replay(shared(&disk), checkpoint).unwrap().0, b"onetwo");
}

#[test]
fn a_failed_sync_is_never_retried() {
    let disk = SimulatedDisk::new(1);
    let (log, _) = create(&disk);
    log.appender().append(b"one");
    log.flush().unwrap();
    disk.inject(Fault::Sync);
    assert!(log.sync().is_err());
    assert!(log.sync().is_err());
    assert_eq!(log.synced(), 0);
}

#[test]
fn a_reader_that_falls_behind_the_dropped_segments_is_told() {
    let (disk, checkpoint, _) = killed_log();
    let recovery = Recovery::new(shared(&disk), checkpoint);
    let log = Arc::new(recovery.resume(options(2)).unwrap());
    log.start_segment().unwrap();
    let checkpoint = log.checkpoint(log.tail()).unwrap();
    log.drop_before(&checkpoint, log.tail(), Leftovers::Remove)
        .unwrap();
    assert!(matches!(read_from(&log, 0), Err(Error::NotRetained(0))));
}

#[test]
fn a_replaced_file_is_old_or_new_after_any_crash() {
    let replace = |disk: &SimulatedDisk, bytes: &[u8]| {
        let mut file = NewFile::create(&shared(disk), "file")?;
        file.write_all(bytes)?;
        file.commit()
    };
    for seed in 0..200 {
        let disk = SimulatedDisk::new(seed);
        replace(&disk, b"old").unwrap();
        disk.inject(Fault::DeathAfter(seed % 7));
        let committed = replace(&disk, b"newer").is_ok();
        let found = contents(&disk.cut_power(), "file");
        assert!(found == b"newer" || (found == b"old" && !committed));
    }
}

struct Progress(mpsc::Sender<io::Result<()>>);

impl Observer for Progress {
    fn progressed(&self) {
        let _ = self.0.send(Ok(()));
    }

    fn sync_failed(&self, error: io::Error) {
        let _ = self.0.send(Err(error));
    }
}

/// The first thing that a keeper has to say about the log.
fn first_news(log: &Arc<Log>) -> io::Result<()> {
    let (sender, news) = mpsc::channel();
    let _keeper = Keeper::spawn(Arc::clone(log), Progress(sender)).unwrap();
    news.recv_timeout(Duration::from_secs(60)).expect("news")
}

#[test]
fn the_keeper_tells_of_a_retry_that_succeeded_on_another_thread() {
    let disk = SimulatedDisk::new(1);
    let (log, _) = create(&disk);
    disk.inject(Fault::Writes);
    log.appender().append(b"one");
    assert!(log.flush().is_err());
    disk.heal();
    log.flush().unwrap();

    // With all synced beforehand, the retry is the only news.
    log.sync().unwrap();
    first_news(&log).unwrap();
}

#[test]
fn the_keeper_tells_of_a_failed_sync_and_nothing_counts_as_safe() {
    let disk = SimulatedDisk::new(1);
    let (log, _) = create(&disk);
    log.maintain().unwrap();
    log.set_fsync(Fsync::Always);
    log.appender().append(b"one");
    disk.inject(Fault::Sync);
    assert!(first_news(&log).is_err());
    assert_eq!(log.safe(), 0);
}

#[test]
fn a_real_folder_is_locked_private_and_synced_by_the_keeper() {
    use std::os::unix::fs::PermissionsExt;

    let temporary = tempfile::tempdir().unwrap();
    let path = temporary.path().join("new/data");
    let folder = Arc::new(Folder::new(&path));
    folder.make().unwrap();
    let _lock = folder.lock().unwrap();
    assert_eq!(
        folder.lock().err().unwrap().kind(),
        io::ErrorKind::WouldBlock
    );

    let log = Arc::new(Log::create(folder.clone(), 5, Options::new(1)).unwrap());
    let checkpoint = log.checkpoint(5).unwrap();
    log.set_fsync(Fsync::Always);
    let (sender, progress) = mpsc::channel();
    let keeper = Keeper::spawn(Arc::clone(&log), Progress(sender)).unwrap();
    let value = vec![7; 1 << 20];
    assert!(log.admits(value.len() as u64, Priority::Ordinary));
    let end = log.appender().append(&value);
    log.flush().unwrap();
    while log.safe() < end {
        progress.recv().unwrap().unwrap();
    }
    drop(keeper);
    log.close().unwrap();

    let (stream, recovery) = replay(folder.clone(), checkpoint).unwrap();
    assert!(stream == value && recovery.was_closed());
    assert_eq!(folder.list().unwrap(), [FIRST]);
    let mode = path.join(FIRST).metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
}
