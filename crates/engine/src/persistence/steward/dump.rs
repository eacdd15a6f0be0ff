//! Saving dumps: on request, by the rules, and at shutdown.

use minium_log::NewFile;
use minium_rdb::Dialect;

use super::Steward;
use crate::executor::Host;
use crate::persistence::error::Problem;
use crate::persistence::snapshot::{Capture, POSITION_FIELD};
use crate::persistence::{SaveRequest, Shutdown, commands};

impl Steward<'_> {
    pub(super) fn take_due_save(&self) -> Option<SaveRequest> {
        let (settings, changes) = (self.server.settings.current(), self.server.changes());
        let (now, mut state) = (self.now(), self.state());
        let seconds = (now - state.last_save) as u64 / 1000;
        let changes = changes.saturating_sub(state.changes_at_last_save);
        // Refused writes make no changes, so a failed save is retried whatever the rules say.
        let is_due = settings.save.are_met(seconds, changes)
            || (state.saves.failures > 0 && !settings.save.is_empty());
        let by_rule = (is_due && state.saves.may_retry(now)).then(SaveRequest::default);
        let request = state.save.take().or(by_rule)?;
        state.saves.running_since = Some(now);
        Some(request)
    }

    /// Saves a dump. The `last` one leaves everything held if it succeeds.
    pub(super) fn save(
        &mut self,
        request: &SaveRequest,
        host: &mut dyn Host,
        last: bool,
    ) -> Result<(), Problem> {
        let result = self.write_dump(request, host, last);
        self.finish_job(|state| &mut state.saves, "save a dump", &result);
        let failed = self.state().saves.failures > 0;
        if failed != self.server.persistence.mode().save_failed {
            self.server.change_mode(|mode| mode.save_failed = failed);
        }
        commands::answer_save(self.server, request, &result);
        result
    }

    fn write_dump(
        &mut self,
        request: &SaveRequest,
        host: &mut dyn Host,
        last: bool,
    ) -> Result<(), Problem> {
        self.store.claim_late()?;
        let name = self.store.dump_name.clone();
        if !request.by_client && self.store.is_stranger(self.store.dump_fingerprint()?) {
            return Err(Problem::Stranger(name));
        }
        let mut file = NewFile::create(&self.store.disk, &name)?;
        // A script that never ends must not hold up a shutdown.
        self.hold_token_unless(|server| last && server.scripting.overrun.check().is_err())?;
        let (mut capture, changes) = (Capture::begin(&mut self.executor), self.server.changes());
        if self.executor.mode.backlog.is_some() {
            let (offset, db) = self.server.stream_position(&self.executor.mode);
            let id = self.server.persistence.history().id;
            capture.note(POSITION_FIELD, format!("{id} {offset} {db}"));
        }
        if !last {
            self.executor.commit();
        }
        commands::answer_save_start(self.server, request);

        let losses = capture.write(&mut self.executor, host, &mut file, Dialect::Portable)?;
        self.store
            .commit_dump(file, self.server.persistence.log().is_some())?;
        let (now, mut state) = (self.now(), self.state());
        (state.last_save, state.changes_at_last_save) = (now, changes);
        tracing::info!("Saved {name}");
        if !losses.is_empty() {
            tracing::warn!("Minium reads all of {name}, but Redis and Valkey will miss: {losses}");
        }
        Ok(())
    }

    /// False if the server goes on: stopping would lose data, or a client has called it off.
    pub(super) fn shut_down(&mut self, shutdown: Shutdown) -> bool {
        let held_at = (!shutdown.now)
            .then(|| self.hold_writes_for_replicas())
            .flatten();
        if held_at.is_none_or(|offset| self.await_replicas(offset)) && self.save_last(&shutdown) {
            self.close_log();
            return true;
        }
        if held_at.is_some() {
            self.server.release_writes();
        }
        commands::answer_refused_shutdown(self.server, shutdown.client);
        false
    }

    /// Saves a dump if the shutdown calls for one. False if stopping now would lose data.
    fn save_last(&mut self, shutdown: &Shutdown) -> bool {
        let has_rules = !self.server.settings.current().save.is_empty();
        if !shutdown.save.unwrap_or(has_rules) {
            return true;
        }
        let by_client = shutdown.save.is_some();
        let request = SaveRequest {
            by_client,
            ..SaveRequest::default()
        };
        self.state().saves.running_since = Some(self.now());
        let is_needed = by_client || self.server.persistence.log().is_none();
        if self.save(&request, &mut (), true).is_ok() || !is_needed || shutdown.force {
            return true;
        }
        self.executor.commit();
        tracing::error!("Not shutting down. SHUTDOWN NOSAVE would, and lose unsaved data");
        false
    }
}
