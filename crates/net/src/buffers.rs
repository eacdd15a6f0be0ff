//! Buffers shared by all connections of a driver, so that an idle one holds none.

use std::mem;

use minium_allocator::Exemption;

pub(crate) const CHUNK_BYTES: usize = 16 * 1024;

const SPARE_CHUNKS: usize = 256;
const SPARE_OUTPUT_BYTES: usize = 4 * 1024 * 1024;

/// Last in, first out: the buffer handed out is the one most likely to be in the cache.
#[derive(Default)]
pub(crate) struct Pool {
    chunks: Vec<Box<[u8]>>,
    outputs: Vec<Vec<u8>>,
    output_bytes: usize,
    /// For spare outputs, and for all chunks, whether spare or lent.
    exemption: Exemption,
}

impl Pool {
    pub fn take_chunk(&mut self) -> Box<[u8]> {
        self.chunks.pop().unwrap_or_else(|| {
            self.exemption.add(CHUNK_BYTES);
            vec![0; CHUNK_BYTES].into()
        })
    }

    pub fn put_chunk(&mut self, buffer: Box<[u8]>) {
        if self.chunks.len() < SPARE_CHUNKS {
            self.chunks.push(buffer);
        } else {
            self.exemption.remove(CHUNK_BYTES);
        }
    }

    pub fn take_output(&mut self) -> Vec<u8> {
        let buffer = self.outputs.pop().unwrap_or_default();
        self.output_bytes -= buffer.capacity();
        self.exemption.remove(buffer.capacity());
        buffer
    }

    pub fn put_output(&mut self, mut buffer: Vec<u8>) {
        let bytes = buffer.capacity();
        if bytes > 0 && self.output_bytes + bytes <= SPARE_OUTPUT_BYTES {
            buffer.clear();
            self.output_bytes += bytes;
            self.exemption.add(bytes);
            self.outputs.push(buffer);
        }
    }
}

/// The bytes that one connection has yet to send.
#[derive(Default)]
pub(crate) struct Outbox {
    buffer: Vec<u8>,
    sent: usize,
    exemption: Exemption,
}

impl Outbox {
    pub fn unsent(&self) -> &[u8] {
        &self.buffer[self.sent..]
    }

    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty()
    }

    /// Takes `bytes`, without a copy unless earlier ones are still waiting.
    pub fn push(&mut self, bytes: &mut Vec<u8>, pool: &mut Pool) {
        if self.is_empty() {
            self.buffer = mem::replace(bytes, pool.take_output());
            return self.exemption.set(self.buffer.capacity());
        }
        // Moving no more than was sent keeps the cost of a slow reader linear.
        if self.sent >= self.unsent().len() {
            self.buffer.drain(..mem::take(&mut self.sent));
        }
        self.buffer.append(bytes);
        self.exemption.set(self.buffer.capacity());
    }

    pub fn advance(&mut self, count: usize, pool: &mut Pool) {
        self.sent += count;
        if self.sent == self.buffer.len() {
            self.clear(pool);
        }
    }

    pub fn clear(&mut self, pool: &mut Pool) {
        pool.put_output(mem::take(self).buffer);
    }
}
