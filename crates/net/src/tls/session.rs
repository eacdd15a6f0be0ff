//! One connection's TLS, without I/O: records in and out.

use std::io::{self, Read, Write};

use rustls::Connection;

use crate::Chunk;
use crate::buffers::Pool;

/// A long reply is encrypted in steps, so that rustls never holds a second copy of it.
const ENCRYPT_STEP_BYTES: usize = 64 * 1024;

pub(crate) enum Progress {
    Handshaking,
    Established,
    /// The other end has just said that it will send no more.
    Finished,
}

pub(crate) struct Session {
    connection: Connection,
    finished: bool,
}

impl Session {
    pub fn new(mut connection: Connection) -> Box<Self> {
        connection.set_buffer_limit(None);
        Box::new(Self {
            connection,
            finished: false,
        })
    }

    pub fn is_handshaking(&self) -> bool {
        self.connection.is_handshaking()
    }

    pub fn has_finished(&self) -> bool {
        self.finished
    }

    /// Delivers the plain text of every record that `records` completes.
    pub fn decrypt(
        &mut self,
        mut records: &[u8],
        pool: &mut Pool,
        mut deliver: impl FnMut(Chunk),
    ) -> io::Result<Progress> {
        while !records.is_empty() && !self.finished {
            self.connection.read_tls(&mut records)?;
            let state = self
                .connection
                .process_new_packets()
                .map_err(io::Error::other)?;
            let mut waiting = state.plaintext_bytes_to_read();
            while waiting > 0 {
                let mut buffer = pool.take_chunk();
                let len = self.connection.reader().read(&mut buffer)?;
                waiting -= len;
                deliver(Chunk { buffer, len });
            }
            if state.peer_has_closed() {
                self.finished = true;
                return Ok(Progress::Finished);
            }
        }
        Ok(if self.is_handshaking() {
            Progress::Handshaking
        } else {
            Progress::Established
        })
    }

    /// Appends to `records` whatever the protocol has to send, and `plain`. During the handshake
    /// `plain` is kept for later.
    pub fn encrypt(&mut self, plain: &[u8], records: &mut Vec<u8>) -> io::Result<()> {
        self.drain(records)?;
        for step in plain.chunks(ENCRYPT_STEP_BYTES) {
            self.connection.writer().write_all(step)?;
            self.drain(records)?;
        }
        Ok(())
    }

    /// Makes the next [`Self::encrypt`] say goodbye.
    pub fn close(&mut self) {
        self.connection.send_close_notify();
    }

    fn drain(&mut self, records: &mut Vec<u8>) -> io::Result<()> {
        while self.connection.wants_write() {
            self.connection.write_tls(records)?;
        }
        Ok(())
    }
}
