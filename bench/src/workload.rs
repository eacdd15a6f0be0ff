//! A data set and the commands to run on it.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use minium_testkit::Server;

use crate::replies::exchange;
use crate::template::{Template, Unit, Wrap};

/// Requests are made beforehand, and repeat after this much.
const SCRIPT_BYTES: usize = 192 << 20;
const FEWEST_UNITS: u64 = 20_000;
const MOST_UNITS: u64 = 2_000_000;

const SETUP_BATCH_BYTES: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Workload {
    /// Templates, each run for every key and every member that it mentions.
    pub setup: &'static str,
    /// A template, run for random keys and members.
    pub run: &'static str,
    pub keys: u64,
    pub members: u64,
    pub value_bytes: usize,
    /// Commands sent at once; rounded up to whole units.
    pub depth: usize,
    pub connections: usize,
    /// Draws keys and members from a Zipf distribution.
    pub skewed: bool,
    pub wrap: Wrap,
    pub resp3: bool,
}

/// Pipelines of equally many commands, ready to send.
pub struct Script {
    pub batches: Vec<Vec<u8>>,
    pub commands_per_batch: usize,
}

impl Workload {
    pub const fn new(setup: &'static str, run: &'static str) -> Self {
        Self {
            setup,
            run,
            keys: 1,
            members: 1,
            value_bytes: 16,
            depth: 32,
            connections: 50,
            skewed: false,
            wrap: Wrap::Plain,
            resp3: false,
        }
    }

    pub const fn keys(self, keys: u64) -> Self {
        Self { keys, ..self }
    }

    pub const fn members(self, members: u64) -> Self {
        Self { members, ..self }
    }

    pub const fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub const fn connections(self, connections: usize) -> Self {
        Self {
            connections,
            ..self
        }
    }

    /// Multiplies the larger of the key and member counts, if it is large.
    pub fn scaled(self, scale: f64) -> Self {
        let scaled = |count: u64| ((count as f64 * scale) as u64).max(1);
        match self.keys.max(self.members) {
            ..=1000 => self,
            most if most == self.keys => self.keys(scaled(most)),
            most => self.members(scaled(most)),
        }
    }

    pub fn has_members(template: &str) -> bool {
        ["{m}", "{n}", "{s}"]
            .iter()
            .any(|placeholder| template.contains(placeholder))
    }

    pub fn populate(&self, server: &Server) -> Result<()> {
        self.populate_share(server, 0.0..1.0)
    }

    /// Runs a part of each step of the setup, which as a whole is from 0 to 1.
    pub fn populate_share(&self, server: &Server, share: Range<f64>) -> Result<()> {
        let client = server.client();
        let (mut batch, mut commands) = (Vec::new(), 0);
        for step in self.setup.split_terminator("; ") {
            let mut template = self.template(step, Wrap::Plain);
            let keys = if step.contains("{k}") { self.keys } else { 1 };
            let members = if Self::has_members(step) {
                self.members
            } else {
                1
            };
            let serial_at = |share: f64| ((keys * members) as f64 * share) as u64;
            for serial in serial_at(share.start)..serial_at(share.end) {
                let (key, member) = (serial / members, serial % members);
                template.expand(
                    &Unit {
                        serial,
                        key,
                        member,
                    },
                    &mut batch,
                );
                commands += 1;
                if batch.len() >= SETUP_BATCH_BYTES {
                    exchange(&client, &batch, commands)?;
                    batch.clear();
                    commands = 0;
                }
            }
        }
        exchange(&client, &batch, commands)
    }

    /// Enough random requests to touch most of the data before they repeat.
    pub fn script(&self) -> Script {
        self.script_of((2 * self.keys * self.members).clamp(FEWEST_UNITS, MOST_UNITS))
    }

    pub fn script_of(&self, units: u64) -> Script {
        let (commands_per_batch, batches) = self.batches(units, Rng::with_seed(2));
        let mut bytes = 0;
        let fits = |batch: &Vec<u8>| {
            let fits = bytes < SCRIPT_BYTES;
            bytes += batch.len();
            fits
        };
        Script {
            batches: batches.take_while(fits).collect(),
            commands_per_batch,
        }
    }

    /// Sends requests that never repeat on one connection, evenly over at least `length`.
    pub fn play(
        &self,
        server: &Server,
        units: u64,
        length: Duration,
        random: &mut Rng,
    ) -> Result<()> {
        let (client, start) = (server.client(), Instant::now());
        let (commands, batches) = self.batches(units, random.fork());
        let interval = length / batches.len().max(1) as u32;
        for (index, batch) in (0..).zip(batches) {
            thread::sleep((interval * index).saturating_sub(start.elapsed()));
            exchange(&client, &batch, commands as u64)?;
        }
        Ok(())
    }

    /// The commands in each batch, and the batches.
    fn batches(
        &self,
        units: u64,
        mut random: Rng,
    ) -> (usize, impl ExactSizeIterator<Item = Vec<u8>>) {
        let mut template = self.template(self.run, self.wrap);
        let units_per_batch = self.depth.div_ceil(template.commands());
        let commands = units_per_batch * template.commands();
        let mut draw = move |count: u64| match self.skewed {
            // The inverse of the continuous Zipf distribution with exponent one.
            true => (((count + 1) as f64).powf(random.f64()) as u64 - 1).min(count - 1),
            false => random.u64(..count),
        };
        let mut batch = Vec::new();
        let batches = (0..units as usize)
            .step_by(units_per_batch)
            .map(move |first| {
                batch.clear();
                for serial in first as u64..(first + units_per_batch) as u64 {
                    let (key, member) = (draw(self.keys), draw(self.members));
                    template.expand(
                        &Unit {
                            serial,
                            key,
                            member,
                        },
                        &mut batch,
                    );
                }
                batch.clone()
            });
        (commands, batches)
    }

    fn template(&self, text: &str, wrap: Wrap) -> Template {
        Template::new(text, wrap, self.keys, self.members, self.value_bytes)
    }
}
