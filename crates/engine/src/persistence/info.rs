//! What persistence tells users: `INFO`, and the lines of the banner.

use std::sync::atomic::Ordering::Relaxed;

use minium_log::Fsync;

use super::JobRecord;
use super::error::Problem;
use super::store::{Source, Store};
use crate::Server;
use crate::executor::Call;
use crate::info::Report;

/// What a crash of the process would lose, and what a power cut would.
fn exposure(server: &Server) -> (&'static str, &'static str) {
    const SINCE_SAVE: &str = "every write since the last snapshot";
    const SINCE_START: &str = "every write that was not saved with SAVE or BGSAVE";
    match server.persistence.log_in_force().map(|log| log.fsync()) {
        Some(Fsync::Always) => ("nothing", "nothing"),
        Some(Fsync::EverySecond) => ("nothing", "about the last second"),
        Some(Fsync::Never) => ("nothing", "what the system has not written out yet"),
        None if server.settings.current().save.is_empty() => (SINCE_START, SINCE_START),
        None => (SINCE_SAVE, SINCE_SAVE),
    }
}

pub(super) fn announce_promise(server: &Server) {
    let (crash, power_cut) = exposure(server);
    let settings = server.settings.current();
    let dir = std::path::absolute(&settings.dir).unwrap_or_else(|_| settings.dir.clone());
    let dir = dir.display();
    if server.persistence.log().is_some() {
        tracing::info!(
            "Writes are logged in {dir}: a crash loses {crash}, a power cut {power_cut}"
        );
    } else if settings.save.is_empty() {
        tracing::warn!(
            "The log is off and data is in memory only: a crash or restart loses {crash}"
        );
    } else {
        tracing::warn!("The log is off and snapshots go to {dir}: a crash loses {crash}");
    }
}

pub(super) fn name_source(store: &Store) -> Result<Option<String>, Problem> {
    Ok(match store.source {
        Source::Nothing => None,
        Source::Log(_) => Some("the log".into()),
        Source::Dump => Some(store.dump_name.clone()),
        Source::Aof => store.aof_names()?.into_iter().next(),
    })
}

pub(crate) fn report(call: &mut Call, report: &mut Report) {
    let server = call.server();
    let (mode, changes) = (server.persistence.mode(), server.changes());
    let (crash, power_cut) = exposure(server);
    let is_starting_log = server.settings.current().appendonly && mode.log.is_none();
    let trouble = mode.log.as_ref().and_then(|log| log.trouble());
    let now = server.keyspace.clock().now();
    let state = server.persistence.state.lock();
    let status = |is_ok: bool| if is_ok { "ok" } else { "err" };
    let last_seconds = |job: &JobRecord| job.last_millis.map_or(-1, |millis| millis / 1000);
    let current_seconds = |job: &JobRecord| job.running_since.map_or(-1, |at| (now - at) / 1000);

    report.flag("loading", mode.loading);
    report.flag("async_loading", false);
    if mode.loading {
        let (loaded, total) = (
            server.persistence.loaded_bytes.load(Relaxed),
            state.load_bytes,
        );
        let share = loaded as f64 / total.max(1) as f64;
        let seconds = (now - state.load_started) as f64 / 1000.0;
        let seconds_left = if loaded == 0 {
            1.0
        } else {
            seconds / share - seconds
        };
        report.field("loading_start_time", state.load_started / 1000);
        report.field("loading_total_bytes", total);
        report.field("loading_loaded_bytes", loaded);
        report.field("loading_loaded_perc", format_args!("{:.2}", share * 100.0));
        report.field("loading_eta_seconds", seconds_left.ceil());
    }
    report.field("crash_would_lose", crash);
    report.field("power_cut_would_lose", power_cut);

    let unsaved = changes.saturating_sub(state.changes_at_last_save);
    report.field("rdb_changes_since_last_save", unsaved);
    report.flag("rdb_bgsave_in_progress", state.is_saving());
    report.field("rdb_last_save_time", state.last_save / 1000);
    report.field("rdb_last_bgsave_status", status(state.saves.failures == 0));
    report.field("rdb_last_bgsave_time_sec", last_seconds(&state.saves));
    report.field("rdb_current_bgsave_time_sec", current_seconds(&state.saves));
    report.field("rdb_saves", state.saves.count);
    report.field("rdb_last_load_keys_expired", state.skipped_expired_keys);
    report.field("rdb_last_load_keys_loaded", state.loaded_keys);

    let compactions = &state.compactions;
    report.flag("aof_enabled", mode.log.is_some() || is_starting_log);
    report.flag(
        "aof_rewrite_in_progress",
        state.is_compacting() || is_starting_log,
    );
    report.flag(
        "aof_rewrite_scheduled",
        state.compaction_requested && state.is_saving(),
    );
    report.field("aof_last_rewrite_time_sec", last_seconds(compactions));
    report.field("aof_current_rewrite_time_sec", current_seconds(compactions));
    report.field(
        "aof_last_bgrewrite_status",
        status(compactions.failures == 0),
    );
    report.field("aof_rewrites", compactions.count);
    report.field("aof_rewrites_consecutive_failures", compactions.failures);
    report.field("aof_last_write_status", status(trouble.is_none()));
    if let Some(log) = &mode.log {
        let (synced, written, tail) = (log.synced(), log.written(), log.tail());
        report.field(
            "aof_current_size",
            state.base_bytes + tail.saturating_sub(state.base_offset),
        );
        report.field("aof_base_size", state.base_bytes);
        report.field("aof_buffer_length", tail - written);
        report.field("aof_unsynced_bytes", tail - synced);
    }
}
