//! The floor: a server that reads each batch, stores nothing, and sends a fixed reply.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result};
use minium_net::{Driver, DriverKind, Event, Listener, Waker, drivers};

use crate::comparison::Sample;
use crate::load::{Generator, connect};
use crate::process::{Cores, start_on, thread_cpu_time};
use crate::workload::Script;

pub struct NullServer {
    generator: Generator,
    /// The workload's first batch, as one request with one reply.
    script: Script,
    commands_per_batch: u64,
    thread: PathBuf,
    stop: Arc<AtomicBool>,
    waker: Waker,
}

impl NullServer {
    /// Starts a thread that answers each batch of `script` with about `reply_bytes`.
    pub fn start(script: &Script, reply_bytes: usize, connections: usize) -> Result<Self> {
        let listener = Listener::tcp(([127, 0, 0, 1], 0).into(), 1024)?;
        let port = listener.local_addr().context("no port")?.port();
        let seed = drivers(DriverKind::Auto, vec![listener], 1)?.remove(0);
        let (stop, waker) = (Arc::new(AtomicBool::new(false)), seed.waker());

        let batch = script.batches[0].clone();
        let (request_bytes, stopped) = (batch.len(), stop.clone());
        let len = reply_bytes.saturating_sub(reply_bytes.to_string().len() + "$\r\n\r\n".len());
        let reply = format!("${len}\r\n{}\r\n", "x".repeat(len));
        let (sender, own_folder) = mpsc::channel();
        let server = move || {
            sender.send(fs::read_link("/proc/thread-self")?)?;
            anyhow::Ok(serve(
                &mut *seed.start()?,
                request_bytes,
                reply.as_bytes(),
                &stopped,
            )?)
        };
        start_on(Cores::Server, || thread::spawn(server))?;

        Ok(Self {
            thread: Path::new("/proc").join(own_folder.recv()?),
            generator: Generator::new(connect(port, None, connections, b"")?)?,
            script: Script {
                batches: vec![batch],
                commands_per_batch: 1,
            },
            commands_per_batch: script.commands_per_batch as u64,
            stop,
            waker,
        })
    }

    pub fn sample(&mut self, length: Duration) -> Result<Sample> {
        let clock = || thread_cpu_time(&self.thread).context("the null server has stopped");
        let before = clock()?;
        let mut round = self.generator.run_for(&self.script, length)?;
        round.commands *= self.commands_per_batch;
        Ok(Sample::new(&round, clock()? - before))
    }
}

impl Drop for NullServer {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        (self.waker)();
    }
}

fn serve(
    driver: &mut dyn Driver,
    request_bytes: usize,
    reply: &[u8],
    stop: &AtomicBool,
) -> io::Result<()> {
    let (mut received, mut output) = (Vec::new(), Vec::new());
    while !stop.load(Ordering::Relaxed) {
        driver.poll(None)?;
        while let Some(event) = driver.next_event() {
            match event {
                Event::Accepted(..) => received.push(0),
                Event::Received(id, chunk) => {
                    received[id] += chunk.len();
                    driver.recycle(chunk);
                    if received[id] == request_bytes {
                        received[id] = 0;
                        output.extend_from_slice(reply);
                        driver.send(id, &mut output);
                    }
                }
                Event::Finished(_) | Event::Drained(_) | Event::Closed(_) => {}
            }
        }
    }
    Ok(())
}
