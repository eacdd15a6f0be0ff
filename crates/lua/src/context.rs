//! What the native functions of one Lua state share, and the hook that watches a running script.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ptr::NonNull;
use std::{mem, ptr};

use minium_resp::{Protocol, Request};

use crate::api::Host;
use crate::heap::Heap;
use crate::library::Registration;
use crate::random::Random;
use crate::stack::{Collector, Lua};
use crate::{STACK_BYTES, ffi, json};

/// Lua instructions between two calls of [`Host::poll`].
pub const POLL_INSTRUCTIONS: c_int = 1000;
/// Recursion through native functions stops here. The rest of the stack covers what can be added
/// between two polls, and the host's own needs.
const MAX_NATIVE_STACK_BYTES: usize = STACK_BYTES / 4;
/// A heap that has grown by this much is collected in full once its script ends.
const LARGE_HEAP_BYTES: usize = 16 * 1024 * 1024;
/// How far the heap grows between collections, in percent. Garbage is cheapest to sweep and to
/// reuse while it is still in the processor's cache.
const PAUSE: c_int = 160;
const STEP_MULTIPLIER: c_int = 400;
const MAX_IDLE_BUFFER_BYTES: usize = 64 * 1024;

pub struct Context {
    pub heap: Heap,
    /// Behind [`Lua::buffer`].
    pub buffer: RefCell<Vec<u8>>,
    /// The command that the script is calling.
    pub request: RefCell<Request>,
    /// The protocol in which the script sees replies.
    pub protocol: Cell<Protocol>,
    pub json: Cell<json::Config>,
    pub random: Random,
    /// Present while a library loads.
    pub registration: RefCell<Option<Registration>>,
    /// Why the script must stop.
    pub abort: Cell<Option<&'static str>>,
    /// Where the error that ended the script was raised.
    pub error_position: RefCell<Option<String>>,
    /// Set when the collector's settings, the heap or the buffers are no longer as a script
    /// should find them.
    pub untidy: Cell<bool>,
    host: Cell<Option<NonNull<dyn Host>>>,
    stack_base: Cell<usize>,
    tidy_heap_bytes: Cell<usize>,
}

impl Context {
    pub fn new() -> Self {
        Self {
            heap: Heap::new(),
            buffer: RefCell::default(),
            request: RefCell::default(),
            protocol: Cell::default(),
            json: Cell::default(),
            random: Random::default(),
            registration: RefCell::default(),
            abort: Cell::default(),
            error_position: RefCell::default(),
            untidy: Cell::new(true),
            host: Cell::default(),
            stack_base: Cell::default(),
            tidy_heap_bytes: Cell::default(),
        }
    }

    /// Calls the function below the `arguments` on top, from a clean slate and under the limits.
    #[inline]
    pub fn call(&self, lua: Lua, arguments: c_int, handler: c_int, host: &mut dyn Host) -> c_int {
        self.protocol.set(Protocol::Resp2);
        self.json.take();
        self.random.forget_seed();
        self.stack_base.set(stack_position());

        // SAFETY: only the lifetime changes, and the pointer is removed before it ends.
        let host: NonNull<dyn Host> = unsafe { mem::transmute(NonNull::from(host)) };
        self.host.set(Some(host));
        self.heap.enforce(true);
        let status = lua.protected_call(arguments, 1, handler);
        self.heap.enforce(false);
        self.host.set(None);
        status
    }

    /// Lends out the host. Nothing that `visit` does to Lua can fail for lack of memory.
    #[inline]
    pub fn with_host<T>(&self, visit: impl FnOnce(&mut dyn Host) -> T) -> Option<T> {
        let mut host = self.host.take()?;
        self.heap.enforce(false);
        // SAFETY: `call` holds the exclusive borrow, and the pointer was taken out of its cell.
        let result = visit(unsafe { host.as_mut() });
        self.heap.enforce(true);
        self.host.set(Some(host));
        Some(result)
    }

    #[inline]
    pub fn is_stack_exhausted(&self) -> bool {
        self.stack_base.get().abs_diff(stack_position()) > MAX_NATIVE_STACK_BYTES
    }

    /// Whether [`Self::tidy`] has work to do.
    #[inline]
    pub fn needs_tidying(&self) -> bool {
        self.untidy.get()
            || self.has_large_heap()
            || self.buffer.borrow().capacity() > MAX_IDLE_BUFFER_BYTES
    }

    /// Undoes whatever the last script did to the collector, and gives back its memory.
    #[cold]
    pub fn tidy(&self, lua: Lua) {
        self.untidy.set(false);
        self.buffer.take();
        lua.collector(Collector::SetPause, PAUSE);
        lua.collector(Collector::SetStepMultiplier, STEP_MULTIPLIER);
        lua.collector(Collector::Restart, 0);
        // Each cycle only halves the string table, the stack and Lua's scratch space.
        loop {
            let before = self.heap.used();
            lua.collector(Collector::Collect, 0);
            if self.heap.used() >= before {
                break;
            }
        }
        self.tidy_heap_bytes.set(self.heap.used());
        lua.set_hook(watch, POLL_INSTRUCTIONS);
    }

    /// Empties the request, and frees it if it was large.
    #[inline]
    pub fn clear_request(&self) {
        let mut request = self.request.borrow_mut();
        if request.byte_len() > MAX_IDLE_BUFFER_BYTES {
            *request = Request::default();
        }
        request.clear();
    }

    #[inline]
    fn has_large_heap(&self) -> bool {
        let large = LARGE_HEAP_BYTES.min(self.heap.limit() / 4);
        self.heap.used() > self.tidy_heap_bytes.get() * 2 + large
    }
}

#[inline]
fn stack_position() -> usize {
    let marker = 0u8;
    ptr::from_ref(&marker).addr()
}

/// Once a script must stop, this fails every instruction, so that `pcall` cannot keep it alive.
extern "C" fn watch(lua: Lua, _: *mut ffi::Activation) {
    let context = lua.context();
    if context.abort.get().is_none() {
        context.abort.set(if context.is_stack_exhausted() {
            Some("ERR C stack overflow")
        } else {
            context.with_host(|host| host.poll().err()).flatten()
        });
    }
    if let Some(reason) = context.abort.get() {
        context.untidy.set(true);
        lua.set_hook(watch, 1);
        lua.fail_reply(format_args!("{reason}"));
    }
}
