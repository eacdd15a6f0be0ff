//! What Linux knows of a process: its cores, CPU time and memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Signal, getrlimit, kill_process, setrlimit};

#[derive(Clone, Copy)]
pub enum Cores {
    Server,
    Client,
    Both,
}

/// Pins the calling thread, and whatever it starts from now on.
#[cfg(target_os = "linux")]
pub fn pin(cores: Cores) -> Result<()> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
    static ALLOWED: std::sync::OnceLock<Vec<usize>> = std::sync::OnceLock::new();

    let current = sched_getaffinity(None)?;
    let allowed = ALLOWED.get_or_init(|| {
        (0..CpuSet::MAX_CPU)
            .filter(|&core| current.is_set(core))
            .collect()
    });
    let [client, server, ..] = allowed[..] else {
        anyhow::bail!("the benchmarks need two cores");
    };
    let chosen: &[usize] = match cores {
        Cores::Server => &[server],
        Cores::Client => &[client],
        Cores::Both => &[client, server],
    };
    let mut set = CpuSet::new();
    chosen.iter().for_each(|&core| set.set(core));
    Ok(sched_setaffinity(None, &set)?)
}

#[cfg(not(target_os = "linux"))]
pub fn pin(_cores: Cores) -> Result<()> {
    anyhow::bail!("the benchmarks need Linux")
}

/// Runs `start` pinned to `cores`, then returns to the client's core.
pub fn start_on<T>(cores: Cores, start: impl FnOnce() -> T) -> Result<T> {
    pin(cores)?;
    let started = start();
    pin(Cores::Client)?;
    Ok(started)
}

/// User and system time of all threads of a process.
pub fn cpu_time(pid: u32) -> Duration {
    threads(pid)
        .filter_map(|thread| thread_cpu_time(&thread))
        .sum()
}

/// The time of the thread with this folder in `/proc`; exact while the thread sleeps.
pub fn thread_cpu_time(thread: &Path) -> Option<Duration> {
    let statistics = fs::read_to_string(thread.join("schedstat")).ok()?;
    Some(Duration::from_nanos(
        statistics.split(' ').next()?.parse().ok()?,
    ))
}

/// The proportional set size of a process and its children, in bytes.
pub fn memory(pid: u32) -> Result<f64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let field = rollup.lines().find_map(|line| line.strip_prefix("Pss:"));
    let kilobytes: f64 = field
        .context("no Pss")?
        .trim_end_matches("kB")
        .trim()
        .parse()?;
    let forks: f64 = children(pid)
        .into_iter()
        .filter_map(|child| memory(child).ok())
        .sum();
    Ok(kilobytes * 1024.0 + forks)
}

/// Raises the limit on open files as far as allowed, for the servers too.
pub fn allow_many_connections() -> Result<()> {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    Ok(setrlimit(Resource::Nofile, limit)?)
}

pub fn kill_children() {
    for child in children(std::process::id()) {
        if let Some(pid) = Pid::from_raw(child as i32) {
            // It may have exited by itself.
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

fn threads(pid: u32) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten();
    entries.flatten().map(|entry| entry.path())
}

fn children(pid: u32) -> Vec<u32> {
    let lists: String = threads(pid)
        .filter_map(|thread| fs::read_to_string(thread.join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .collect()
}
