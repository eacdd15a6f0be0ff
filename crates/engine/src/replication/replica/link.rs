//! A replica's half of the protocol: the handshake, a full sync if need be, and the stream.

use std::io::{self, Read, Write};

use minium_log::{Fsync, Offset, Priority};
use minium_net::Peer;

use super::Phase;
use super::wire::Wire;
use crate::client::Client;
use crate::executor::{Executor, Host};
use crate::persistence::{History, Incoming, Replayer};
use crate::replication::failover;
use crate::settings::Settings;

const READ_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another attempt may do better.
    Broken(String),
    /// The primary has data or commands that this server cannot take.
    Unusable(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

fn disowned() -> Failure {
    Failure::Broken("it was closed on this side".into())
}

fn unexpected(request: &str, answer: &str) -> Failure {
    let answer = answer.trim_start_matches('-');
    Failure::Broken(format!("the primary answered {request} with: {answer}"))
}

pub(crate) struct Link<'s, S> {
    wire: Wire<'s, S>,
    number: u64,
    replayer: Replayer,
    /// Its first `filled` bytes have been received, and not applied.
    input: Vec<u8>,
    filled: usize,
    /// What the last acknowledgement said was on disk.
    reported_sync: Option<Offset>,
}

impl<'s, S: Read + Write> Link<'s, S> {
    /// Returns once this server has the primary's data up to where its stream goes on. `host` gets
    /// turns while the steward is waited for.
    pub(crate) fn open(
        executor: &mut Executor<'s>,
        host: &mut dyn Host,
        number: u64,
        socket: S,
        peer: Peer,
    ) -> Result<Self, Failure> {
        let (server, upstream) = (executor.server, &executor.server.replication.upstream);
        executor.refresh();
        check_room(executor, READ_BYTES)?;
        let mut wire = Wire::new(server, number, socket, peer);
        upstream.update(number, |state| state.phase = Phase::Handshake);
        introduce(&mut wire, &server.settings.current())?;

        let answer = ask_for_data(executor, number, &mut wire)?;
        let words: Vec<_> = answer.split(' ').collect();
        match words[..] {
            ["+CONTINUE", id] if History::is_id(id) => resume(executor, number, id)?,
            ["+FULLRESYNC", id, offset, ..] if History::is_id(id) => {
                let offset = offset.parse::<i64>().ok().and_then(|it| it.try_into().ok());
                let offset = offset.ok_or_else(|| unexpected("PSYNC", &answer))?;
                failover::end(server);
                upstream.update(number, |it| {
                    (it.phase, it.received_bytes) = (Phase::Sync, 0)
                });
                copy_all(executor, host, number, &mut wire, (id, offset))?;
            }
            _ => return Err(unexpected("PSYNC", &answer)),
        }

        if !executor.begin_on_link(number, &[], true) {
            return Err(disowned());
        }
        let mut client = Client::new(wire.handle.clone());
        (client.is_primary, (_, client.db)) = (true, server.stream_position(&executor.mode));
        client.publish_status();
        server.clients.try_add(&client.handle, usize::MAX);
        wire.heard_at = executor.txn.now();
        upstream.update(number, |it| (it.phase, it.error) = (Phase::Connected, None));
        executor.commit();

        let mut link = Self {
            wire,
            number,
            replayer: Replayer::for_link(client, number),
            input: Vec::new(),
            filled: 0,
            reported_sync: None,
        };
        link.acknowledge(executor)?;
        Ok(link)
    }

    /// Applies what has arrived, and tells the primary when that is due.
    pub(crate) fn step(&mut self, executor: &mut Executor) -> Result<(), Failure> {
        let wanted = READ_BYTES.max(2 * self.filled);
        if self.filled == self.input.len() || self.input.len() > 2 * wanted {
            self.input.resize(wanted, 0);
            self.input.shrink_to_fit();
        }
        let count = self.wire.poll(&mut self.input[self.filled..])?;
        self.filled += count;
        executor.refresh();
        if count > 0 {
            self.apply(executor, count)?;
        }

        let is_asked = self.replayer.take_request_for_acknowledgement();
        let log = executor.mode.log.as_ref();
        if let Some(log) = log.filter(|log| is_asked && log.fsync() == Fsync::Always) {
            log.sync()?;
        }
        let has_synced = synced_offset(executor) != self.reported_sync;
        if is_asked || has_synced || self.wire.is_due_to_speak() {
            self.acknowledge(executor)?;
        }
        Ok(())
    }

    fn apply(&mut self, executor: &mut Executor, fresh_bytes: usize) -> Result<(), Failure> {
        let server = executor.server;
        check_room(executor, self.filled + self.replayer.block_bytes())?;

        let mut used = 0;
        let applied = (self.replayer).feed(executor, &self.input[..self.filled], &mut used);
        if used > 0 {
            self.input.copy_within(used..self.filled, 0);
            self.filled -= used;
        }
        executor.mode.flush(server);
        executor.stats.input_bytes.add(fresh_bytes as u64);
        let client = self.replayer.client();
        client.traffic.received_bytes += fresh_bytes as u64;
        client.traffic.last_active = self.wire.heard_at;
        client.publish_status();

        applied.map_err(|reason| {
            if !executor.begin_on_link(self.number, &[], true) {
                return disowned();
            }
            server.disown_history();
            executor.commit();
            Failure::Unusable(format!("the primary's stream cannot be applied: {reason}"))
        })
    }

    /// Only what survives this process is acknowledged.
    fn acknowledge(&mut self, executor: &mut Executor) -> Result<(), Failure> {
        let log = executor.mode.log.as_ref();
        let offset = log.map_or(executor.mode.tail(), |log| log.written());
        self.reported_sync = synced_offset(executor);
        // After a promotion the offsets count another stream.
        if !executor.server.replication.upstream.is_current(self.number) {
            return Err(disowned());
        }
        let (offset, synced) = (
            offset.to_string(),
            self.reported_sync.map(|it| it.to_string()),
        );
        let mut command = vec!["REPLCONF", "ACK", &offset];
        command.extend(synced.iter().flat_map(|synced| ["FACK", synced]));
        Ok(self.wire.send(&command)?)
    }
}

/// How much of the stream would survive a power cut, if any would.
fn synced_offset(executor: &Executor) -> Option<Offset> {
    let log = executor.server.persistence.log_in_force();
    log.map(|log| log.synced())
}

/// The room kept for deletes is left alone, so that there is some after a promotion.
fn check_room(executor: &Executor, bytes: usize) -> Result<(), Failure> {
    match executor.mode.has_room(bytes, Priority::Ordinary) {
        true => Ok(()),
        false => Err(Failure::Broken("this server's log takes no writes".into())),
    }
}

fn introduce(wire: &mut Wire<impl Read + Write>, settings: &Settings) -> Result<(), Failure> {
    if !settings.masterauth.is_empty() {
        let mut command = vec!["AUTH", &settings.masteruser, &settings.masterauth];
        command.retain(|word| !word.is_empty());
        wire.send(&command)?;
        let answer = wire.read_line()?;
        if answer != "+OK" {
            // An error may quote the command.
            let answer = answer.replace(&settings.masterauth, "(redacted)");
            return Err(unexpected("AUTH", &answer));
        }
    }

    let port = match settings.replica_announce_port.get() {
        0 if settings.tls_replication && settings.tls_port.get() > 0 => settings.tls_port.get(),
        0 => settings.port.get(),
        announced => announced,
    };
    let port = port.to_string();
    let mut command = vec!["REPLCONF", "listening-port", &port];
    if !settings.replica_announce_ip.is_empty() {
        command.extend(["ip-address", &settings.replica_announce_ip]);
    }
    command.extend(["capa", "eof", "capa", "psync2", "capa", "minium"]);
    wire.send(&command)?;
    let answer = wire.read_line()?;
    if answer != "+OK" {
        return Err(unexpected("REPLCONF", &answer));
    }

    // Valkey sends hash field deadlines only to a replica that states a version. Redis knows no
    // such option, and says so.
    wire.send(&["REPLCONF", "version", crate::VALKEY_VERSION])?;
    wire.read_line()?;
    Ok(())
}

fn ask_for_data(
    executor: &mut Executor,
    number: u64,
    wire: &mut Wire<impl Read + Write>,
) -> Result<String, Failure> {
    let server = executor.server;
    if !executor.begin_on_link(number, &[], true) {
        return Err(disowned());
    }
    let (history, offset) = (server.persistence.history(), executor.mode.tail());
    executor.commit();

    let next_byte = (offset + 1).to_string();
    match history.best_known_id(offset) {
        _ if failover::has_stepped_down(server) => {
            wire.send(&["PSYNC", &history.id, &next_byte, "FAILOVER"])?;
        }
        Some(id) => wire.send(&["PSYNC", id, &next_byte])?,
        None => wire.send(&["PSYNC", "?", "-1"])?,
    }
    Ok(wire.read_line()?)
}

/// Takes on the name that the primary has for the stream.
fn resume(executor: &mut Executor, number: u64, id: &str) -> Result<(), Failure> {
    let server = executor.server;
    if !executor.begin_on_link(number, &[], true) {
        return Err(disowned());
    }
    executor.txn.hold_everything();
    let offset = executor.mode.tail();
    let renamed = server.set_history(server.persistence.history().continued_as(id, offset));
    if renamed.is_ok() {
        failover::end(server);
        tracing::info!("Following the primary from offset {offset}");
    }
    executor.commit();
    Ok(renamed?)
}

fn copy_all<S: Read + Write>(
    executor: &mut Executor,
    host: &mut dyn Host,
    number: u64,
    wire: &mut Wire<S>,
    (id, offset): (&str, Offset),
) -> Result<(), Failure> {
    let server = executor.server;
    tracing::info!("Copying all of the primary's data");
    let header = wire.read_line()?;
    let size = header.strip_prefix('$').and_then(|size| size.parse().ok());
    let end_mark = header.strip_prefix("$EOF:");
    if size.is_none() && end_mark.is_none() {
        return Err(unexpected("PSYNC", &header));
    }

    wire.keeps_alive = true;
    let mut incoming = Incoming::new(number, History::of_primary(id), offset);
    let (snapshot_bytes, beyond) = incoming.receive(executor, &mut *wire)?;
    wire.returned = io::Cursor::new(beyond);
    let mut ending = vec![0; end_mark.map_or(0, str::len)];
    wire.read_exact(&mut ending)?;
    if size.is_some_and(|size: u64| size != snapshot_bytes)
        || end_mark.is_some_and(|mark| mark.as_bytes() != ending)
    {
        return Err(Failure::Broken(
            "its snapshot does not end as announced".into(),
        ));
    }

    // If the link breaks now, the next one resumes from this snapshot.
    let installed = incoming.install(server, &mut || {
        host.serve_others();
        let _ = wire.keep_alive();
    });
    wire.keeps_alive = false;
    installed
}
