//! What the targets for the Lua libraries share.

use std::cell::RefCell;

use minium_lua::{Host, Invocation, Refusal, Versions, Vm};
use minium_resp::{Argv, Protocol, Reply, Request};

const MEMORY_LIMIT_BYTES: usize = 64 << 20;

struct NoServer;

impl Host for NoServer {
    fn call(&mut self, _: Argv, _: &mut Reply) -> Result<(), Refusal> {
        Err(Refusal::UnknownCommand)
    }

    fn permits(&mut self, _: Argv) -> Result<bool, Refusal> {
        Ok(false)
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        Ok(())
    }
}

thread_local! {
    static VM: RefCell<Vm> = {
        let mut vm = Vm::new(Versions { redis: "8.8.0", valkey: "9.1.0" });
        vm.set_memory_limit(MEMORY_LIMIT_BYTES);
        RefCell::new(vm)
    };
}

/// Runs a script, which must not fail: it guards with `pcall` whatever may.
pub fn run_script(source: &str, arguments: &[&[u8]]) {
    let request = Request::from_iter(arguments.iter().copied());
    let invocation = Invocation {
        name: b"fuzz",
        arguments: request.argv(),
        key_count: 0,
    };
    let mut output = Vec::new();
    let mut reply = Reply::new(&mut output, Protocol::Resp3);
    let outcome = VM.with_borrow_mut(|vm| {
        let function = vm.compile(source.as_bytes())?;
        let outcome = vm.run(&function, invocation, &mut NoServer, &mut reply);
        vm.release(function);
        outcome
    });
    if let Err(failure) = outcome {
        panic!("{}", String::from_utf8_lossy(&failure.message));
    }
}
