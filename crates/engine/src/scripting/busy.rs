//! A script that has run past `busy-reply-threshold`, as other clients see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use minium_commands::prelude::*;
use minium_resp::Request;
use parking_lot::Mutex;

use crate::executor::Call;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Script,
    Function,
}

impl Kind {
    pub(super) fn busy(self) -> Error {
        Error::Fixed(match self {
            Self::Script => {
                "BUSY Redis is busy running a script. \
                 You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
            }
            Self::Function => {
                "BUSY Redis is busy running a script. \
                 You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
            }
        })
    }
}

pub(super) struct Culprit {
    pub(super) kind: Kind,
    pub(super) name: Vec<u8>,
    pub(super) command: Request,
    pub(super) started: Instant,
    pub(super) has_written: bool,
    pub(super) killed: bool,
}

/// Every command reads this, so it has a cache line to itself.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Overrun {
    active: AtomicBool,
    pub(super) culprit: Mutex<Option<Culprit>>,
}

impl Overrun {
    /// The `BUSY` error, while a script has overrun.
    #[inline]
    pub(crate) fn check(&self) -> Result {
        if !self.active.load(Ordering::Relaxed) {
            return Ok(());
        }
        let kind = self.culprit.lock().as_ref().map(|culprit| culprit.kind);
        kind.map_or(Ok(()), |kind| Err(kind.busy()))
    }

    pub(super) fn set(&self, culprit: Option<Culprit>) {
        self.active.store(culprit.is_some(), Ordering::Relaxed);
        *self.culprit.lock() = culprit;
    }

    /// Whether the script may go on. A kill and a first write exclude each other here.
    pub(super) fn may_continue(&self, is_writing: bool) -> bool {
        self.culprit.lock().as_mut().is_none_or(|culprit| {
            culprit.has_written |= is_writing && !culprit.killed;
            !culprit.killed
        })
    }
}

pub(super) fn kill(call: &mut Call, kind: Kind, reply: &mut Reply) -> Result {
    if let Some(culprit) = &mut *call.server().scripting.overrun.culprit.lock() {
        if culprit.has_written {
            return Err(Error::Fixed(
                "UNKILLABLE Sorry the script already executed write commands against the \
                 dataset. You can either wait the script termination or kill the server in a \
                 hard way using the SHUTDOWN NOSAVE command.",
            ));
        }
        if culprit.kind != kind {
            return Err(culprit.kind.busy());
        }
        culprit.killed = true;
        reply.ok();
        return Ok(());
    }
    // A script that has not overrun yet gets its time: this waits until it ends or overruns.
    if !call.nested && !call.executor.try_begin(&[], true) {
        return Err(Error::Retry);
    }
    Err(Error::Fixed("NOTBUSY No scripts in execution right now."))
}
