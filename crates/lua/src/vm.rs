//! One Lua state: compiling scripts and running them.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::rc::Rc;

use minium_resp::{Argv, Reply};

use crate::api::{COUNTED_FIELD, Host};
use crate::context::Context;
use crate::ffi::{self, GLOBALS, REGISTRY};
use crate::library::{Export, Loader, Registration};
use crate::sandbox::{self, slot};
use crate::stack::{Lua, MAX_STRING_BYTES, MAX_TABLE_LEN, Type};
use crate::to_reply;

/// The versions that scripts read from `redis.REDIS_VERSION` and `server.VALKEY_VERSION`.
#[derive(Clone, Copy, Debug)]
pub struct Versions<'a> {
    pub redis: &'a str,
    pub valkey: &'a str,
}

/// Compiled code, valid in the [`Vm`] that made it until [`Vm::release`].
#[derive(Debug)]
pub struct Function {
    pub(crate) anchor: c_int,
    /// Functions get keys and arguments as parameters, scripts as `KEYS` and `ARGV`.
    pub(crate) takes_parameters: bool,
}

/// What one run is given.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    /// The script's SHA or the function's name, for error messages.
    pub name: &'a [u8],
    /// The keys, then the other arguments.
    pub arguments: Argv<'a>,
    pub key_count: usize,
}

/// A script raised an error or returned one.
#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    /// Starts with its code, such as `ERR`.
    pub message: Vec<u8>,
    /// Whether this passes on the error of a command that the script called.
    pub from_command: bool,
}

impl Failure {
    fn new(message: impl Into<Vec<u8>>) -> Self {
        Self {
            message: message.into(),
            from_command: false,
        }
    }

    fn after(mut self, prefix: &str) -> Self {
        self.message.splice(..0, prefix.bytes());
        self
    }
}

/// A sandboxed Lua state. Its thread needs [`STACK_BYTES`](crate::STACK_BYTES) of stack.
pub struct Vm {
    lua: Lua,
    /// Lua points at this too, which a `Box` would not allow. It is never cloned.
    context: Rc<Context>,
}

// SAFETY: the state and its context belong to this value alone, and neither is tied to a thread.
unsafe impl Send for Vm {}

impl Vm {
    pub fn new(versions: Versions) -> Self {
        let context = Rc::new(Context::new());
        let data = Rc::as_ptr(&context).cast_mut().cast();
        // SAFETY: `allocate` gets the context it expects, which `drop` keeps until after closing.
        let lua = unsafe { ffi::lua_newstate(allocate, data) }.expect("the system has randomness");
        sandbox::build(lua, versions);
        context.tidy(lua);
        Self { lua, context }
    }

    /// Bounds the whole state: compiled code, a running script's values, and its garbage.
    #[inline]
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.context.heap.set_limit(bytes);
    }

    pub fn memory_used(&self) -> usize {
        self.context.heap.used()
    }

    /// Compiles the body of an EVAL script.
    pub fn compile(&mut self, body: &[u8]) -> Result<Function, Failure> {
        self.load(body, c"@user_script")
            .map_err(|failure| failure.after("ERR Error compiling script (new function): "))?;
        Ok(Function {
            anchor: self.lua.anchor(REGISTRY),
            takes_parameters: false,
        })
    }

    /// Runs the body of a library, and returns the functions that it registered.
    pub fn load_library(&mut self, body: &[u8]) -> Result<Vec<Export>, Failure> {
        self.load(body, c"@user_function")
            .map_err(|failure| failure.after("ERR Error compiling function: "))?;
        let lua = self.lua;
        lua.push_copy(slot::LOAD_LIBRARY);
        lua.insert(-2);

        let context = &self.context;
        context.registration.replace(Some(Registration::default()));
        let status = context.call(lua, 1, slot::ERROR_HANDLER, &mut Loader::default());
        let exports = context.registration.take().unwrap_or_default().finish();
        let failure = self.failure(status);
        self.finish();

        match failure {
            None if exports.is_empty() => Err(Failure::new("ERR No functions registered")),
            None => Ok(exports),
            Some((failure, _)) => {
                for export in exports {
                    self.release(export.function);
                }
                Err(failure.after("ERR Error registering functions: "))
            }
        }
    }

    pub fn release(&mut self, function: Function) {
        self.lua.unanchor(REGISTRY, function.anchor);
    }

    /// Runs a script or function and writes its result. After a failure `reply` is untouched.
    pub fn run(
        &mut self,
        function: &Function,
        invocation: Invocation,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let (lua, context) = (self.lua, &*self.context);
        let Invocation {
            name,
            arguments,
            key_count,
        } = invocation;
        if arguments.len() > MAX_TABLE_LEN || arguments.iter().any(|a| a.len() > MAX_STRING_BYTES) {
            return Err(Failure::new("ERR Arguments are too large for a script"));
        }

        lua.get_element(REGISTRY, function.anchor);
        let keys = arguments.iter().take(key_count);
        let others = arguments.skip(key_count).iter();
        let parameters = if function.takes_parameters {
            push_strings(lua, keys);
            push_strings(lua, others);
            2
        } else {
            set_global(lua, slot::KEYS, || push_strings(lua, keys));
            set_global(lua, slot::ARGV, || push_strings(lua, others));
            0
        };

        let status = context.call(lua, parameters, slot::ERROR_HANDLER, host);
        let outcome = match self.failure(status) {
            None => self.returned_error().map_or_else(
                || {
                    to_reply::write(lua, context, reply);
                    Ok(())
                },
                Err,
            ),
            Some((mut failure, position)) => {
                if let Some(position) = position {
                    let parts = [b" script: ", name, b", on ", position.as_bytes(), b"."];
                    failure.message.extend(parts.concat());
                }
                Err(failure)
            }
        };
        self.finish();
        outcome
    }

    /// Leaves the compiled chunk on the stack.
    fn load(&mut self, source: &[u8], name: &CStr) -> Result<(), Failure> {
        self.context.heap.enforce(true);
        let compiled = self.lua.load(source, name);
        self.context.heap.enforce(false);
        if compiled {
            return Ok(());
        }
        let failure = Failure::new(self.lua.text(-1).unwrap_or_default());
        self.finish();
        Err(failure)
    }

    /// The error that ended a call, if any, and where it was raised.
    #[inline]
    fn failure(&self, status: c_int) -> Option<(Failure, Option<String>)> {
        let abort = self.context.abort.take();
        if status == 0 && abort.is_none() {
            return None;
        }
        let lua = self.lua;
        let failure = match (abort, lua.kind(-1)) {
            (Some(reason), _) => Failure::new(reason),
            _ if status == ffi::ERROR_MEMORY => {
                self.context.untidy.set(true);
                Failure::new("ERR not enough memory")
            }
            (_, Type::Table) => self
                .returned_error()
                .unwrap_or_else(|| Failure::new("ERR unknown error")),
            (_, Type::Boolean) => Failure::new(format!("ERR {}", lua.is_true(-1))),
            (_, kind) => Failure::new(lua.text(-1).unwrap_or(kind.name().as_bytes())).after("ERR "),
        };
        Some((failure, self.context.error_position.take()))
    }

    /// The value on top as an error, if it is a table with an `err`.
    #[inline]
    fn returned_error(&self) -> Option<Failure> {
        let lua = self.lua;
        if lua.kind(-1) != Type::Table {
            return None;
        }
        let table = lua.top();
        lua.push_copy(slot::ERR);
        lua.get(table);
        let failure = lua.string(-1).map(|message| {
            let line_breaks = message
                .iter()
                .rev()
                .take_while(|byte| b"\r\n".contains(byte));
            lua.get_field(table, COUNTED_FIELD);
            Failure {
                message: message[..message.len() - line_breaks.count()].to_vec(),
                from_command: lua.is_true(-1),
            }
        });
        lua.set_top(table);
        failure
    }

    #[inline]
    fn finish(&mut self) {
        let lua = self.lua;
        lua.set_top(slot::LAST);
        if self.context.needs_tidying() {
            set_global(lua, slot::KEYS, || lua.push_nil());
            set_global(lua, slot::ARGV, || lua.push_nil());
            self.context.tidy(lua);
        }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: nothing uses the state after this.
        unsafe { ffi::lua_close(self.lua) }
    }
}

unsafe extern "C" fn allocate(
    context: *mut c_void,
    block: *mut u8,
    old_size: usize,
    new_size: usize,
) -> *mut u8 {
    // SAFETY: Lua passes the context that it was created with, and a block's true size.
    unsafe {
        (*context.cast::<Context>())
            .heap
            .resize(block, old_size, new_size)
    }
}

#[inline]
fn set_global(lua: Lua, name: c_int, push: impl FnOnce()) {
    lua.push_copy(name);
    push();
    lua.set(GLOBALS);
}

#[inline]
fn push_strings<'a>(lua: Lua, strings: impl ExactSizeIterator<Item = &'a [u8]>) {
    lua.push_table(strings.len() as c_int, 0);
    for (position, string) in (1..).zip(strings) {
        lua.push_bytes(string);
        lua.set_element(-2, position);
    }
}
