//! The servers under test, and the settings of a run.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use minium_testkit::{Program, Server};

use crate::process::{Cores, start_on};

/// Flags that make a server keep a log, synced every second.
pub const LOGGED: &[&str] = &["--appendonly", "yes", "--appendfsync", "everysec"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    Minium,
    /// Minium on its mio driver
    Mio,
    Redis,
    Valkey,
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            Self::Minium => "Minium",
            Self::Mio => "Minium (mio)",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
        }
    }

    pub fn is_peer(self) -> bool {
        self.program() != Program::Minium
    }

    fn program(self) -> Program {
        match self {
            Self::Minium | Self::Mio => Program::Minium,
            Self::Redis => Program::Redis,
            Self::Valkey => Program::Valkey,
        }
    }

    /// Starts on the server's core, with one thread and no persistence unless `flags` say otherwise.
    pub fn start(self, flags: &[&str]) -> Result<Server> {
        self.start_on(Cores::Server, flags)
    }

    pub fn start_on(self, cores: Cores, flags: &[&str]) -> Result<Server> {
        let own: &[_] = match self {
            Self::Minium => &[["--threads", "1"], ["--io-driver", "auto"]],
            Self::Mio => &[["--threads", "1"], ["--io-driver", "mio"]],
            Self::Redis | Self::Valkey => &[],
        };
        let defaults = [["--appendonly", "no"], ["--save", ""]].iter().chain(own);
        let defaults = defaults.filter(|[name, _]| !flags.contains(name)).flatten();
        let flags: Vec<_> = defaults.chain(flags).copied().collect();
        let server = start_on(cores, || Server::of(self.program(), &flags))?;
        // A rewrite would outlast its round and disturb the next server's; snapshots are measured apart.
        server
            .client()
            .call("CONFIG SET auto-aof-rewrite-percentage 0");
        Ok(server)
    }
}

pub struct Lab {
    /// Minium comes first.
    pub contenders: Vec<Contender>,
    pub filters: Vec<String>,
    pub round: Duration,
    pub rounds: usize,
    pub scale: f64,
}

impl Lab {
    pub fn wants(&self, group: &str, name: &str) -> bool {
        let row = format!("{group}/{name}").to_lowercase();
        self.filters.is_empty() || self.filters.iter().any(|filter| row.contains(filter))
    }

    pub fn scaled(&self, count: u64) -> u64 {
        ((count as f64 * self.scale) as u64).max(1)
    }

    pub fn start_all(&self, flags: &[&str]) -> Result<Vec<Server>> {
        self.contenders
            .iter()
            .map(|contender| contender.start(flags))
            .collect()
    }

    /// One column heading for each contender.
    pub fn headings(&self, unit: &str) -> Vec<String> {
        self.contenders
            .iter()
            .map(|contender| format!("{}{unit}", contender.name()))
            .collect()
    }

    /// The best peer's cost over Minium's, given one cost for each contender.
    pub fn ratio(&self, costs: &[Option<f64>]) -> Option<f64> {
        let of = |peers: bool| {
            let all = self.contenders.iter().zip(costs);
            all.filter(move |(contender, _)| contender.is_peer() == peers)
                .map(|(_, cost)| *cost)
        };
        Some(of(true).flatten().reduce(f64::min)? / of(false).next()??)
    }

    /// Prints what is measured on what, and fails early if a server is missing.
    pub fn describe(&self) -> Result<()> {
        let processors =
            fs::read_to_string("/proc/cpuinfo").context("the benchmarks need Linux")?;
        let model = processors
            .lines()
            .find_map(|line| line.strip_prefix("model name\t: "));
        let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        println!(
            "- {}, Linux {}",
            model.unwrap_or("Unknown processor"),
            kernel.trim()
        );
        for contender in &self.contenders {
            let path = contender.program().path();
            let output = Command::new(&path).arg("--version").output();
            let output =
                output.with_context(|| format!("cannot run {}; see --help", path.display()))?;
            let version = String::from_utf8_lossy(&output.stdout);
            println!(
                "- {}",
                version.split(" sha=").next().unwrap_or_default().trim()
            );
        }
        Ok(())
    }
}
