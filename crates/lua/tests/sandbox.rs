//! The sandbox's limits, and the bridge under replies that no command produces.

use minium_lua::{Host, Invocation, Refusal, STACK_BYTES, Versions, Vm};
use minium_resp::{Aggregate, Argv, Protocol, Reply, Request};
use proptest::prelude::*;

const MEMORY_LIMIT: usize = 8 * 1024 * 1024;
const POLLS_BEFORE_KILL: u32 = 2000;

#[derive(Default)]
struct Server {
    polls: u32,
}

impl Host for Server {
    fn call(&mut self, command: Argv, reply: &mut Reply) -> Result<(), Refusal> {
        match command.get(0).unwrap_or_default() {
            b"echo" => reply.bulks(command.skip(1).iter()),
            b"huge" => reply.bulks((0..64).map(|byte| vec![byte; MEMORY_LIMIT / 16])),
            b"nested" => {
                let outer = reply.open(Aggregate::Array);
                reply.map(1);
                reply.field("set").set(1);
                reply.bulk("member");
                reply.array(0);
                reply.double(1.5);
                reply.text("words");
                reply.error("ERR inner");
                reply.close(outer, 5);
            }
            _ => return Err(Refusal::UnknownCommand),
        }
        Ok(())
    }

    fn permits(&mut self, _: Argv) -> Result<bool, Refusal> {
        Ok(true)
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        self.polls += 1;
        if self.polls > POLLS_BEFORE_KILL {
            return Err("ERR killed");
        }
        Ok(())
    }
}

fn vm() -> Vm {
    let mut vm = Vm::new(Versions {
        redis: "8.8.0",
        valkey: "9.1.0",
    });
    vm.set_memory_limit(MEMORY_LIMIT);
    vm
}

/// The RESP3 reply with spaces for line breaks, or the error.
fn run_with(vm: &mut Vm, source: &str, argument: &[u8]) -> String {
    let request = Request::from_iter([argument]);
    let invocation = Invocation {
        name: b"test",
        arguments: request.argv(),
        key_count: 0,
    };
    let mut out = Vec::new();
    let outcome = vm.compile(source.as_bytes()).and_then(|function| {
        let mut reply = Reply::new(&mut out, Protocol::Resp3);
        let outcome = vm.run(&function, invocation, &mut Server::default(), &mut reply);
        vm.release(function);
        outcome
    });
    let text = outcome.map_or_else(|failure| failure.message, |()| out);
    String::from_utf8_lossy(text.trim_ascii_end()).replace("\r\n", " ")
}

fn run(vm: &mut Vm, source: &str) -> String {
    run_with(vm, source, b"")
}

/// Each script fails with `expected`, and leaves the state small and working.
fn assert_all_fail(scripts: &'static [&str], expected: &'static str) {
    let check = move || {
        let mut vm = vm();
        for script in scripts {
            let outcome = run(&mut vm, script);
            assert!(outcome.contains(expected), "{script}: {outcome:.200}");
            assert!(vm.memory_used() < MEMORY_LIMIT / 2, "{script}");
            assert_eq!(run(&mut vm, "return #redis.call('echo', 1, 2)"), ":2");
        }
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
fn no_script_outlives_a_kill() {
    assert_all_fail(
        &[
            "while true do end",
            "while true do pcall(function() while true do end end) end",
            "local function spin() while true do end end while true do xpcall(spin, spin) end",
            "local function spin() while true do end end xpcall(error, spin)",
            "while true do coroutine.resume(coroutine.create(function() repeat until false end)) end",
            "local function again() return again() end return pcall(again)",
        ],
        "ERR killed",
    );
}

#[test]
fn memory_is_limited_wherever_it_is_asked_for() {
    assert_all_fail(
        &[
            "return string.rep('x', 1e8)",
            "local all = {} for i = 1, 1e9 do all[i] = string.rep('x', 1000) .. i end",
            "return redis.call('huge')",
            "local t = {string.rep('x', 1000)} for i = 1, 40 do t = {t, t} end cjson.encode(t)",
            "local t = {string.rep('x', 1e5)} for i = 1, 14 do t = {t, t} end cmsgpack.pack(t)",
            "cjson.decode('[' .. string.rep('{},', 5e5) .. '1]')",
        ],
        "not enough memory",
    );
}

#[test]
fn recursion_ends_in_an_error() {
    assert_all_fail(
        &[
            "local function f() return 1 + f() end f()",
            "local function f() string.gsub('a', 'a', f) end f()",
            "local function f() while true do pcall(string.gsub, 'a', 'a', f) end end f()",
            "local function f() table.sort({1, 2}, f) end f()",
            "cmsgpack.unpack(string.rep('\\145', 1e6))",
        ],
        "stack overflow",
    );
    assert_all_fail(
        &[
            "cjson.decode_max_depth(2e9) cjson.decode(string.rep('[', 1e6))",
            "cjson.encode_max_depth(2e9) local t = {} t[1] = t cjson.encode(t)",
        ],
        "nest",
    );
    assert_all_fail(&["local t = {} t[1], t[2] = t, t return t"], "*2 *2 *2");
}

#[test]
fn nothing_shared_can_be_written() {
    assert_all_fail(
        &[
            "fresh = 1",
            "local a; a, tostring = 1, 2",
            "function pairs() end",
            "loadstring('redis = nil')()",
            "string.rep = nil",
            "rawset(redis, 'call', 1)",
            "table.insert(math, 1)",
            "setmetatable(cjson, {})",
            "getmetatable('').__index.len = nil",
            "getmetatable(_G).__index.x = 1",
            "select(2, pairs(os)).clock = 1",
            "for _, library in pairs(_G) do if library == bit then library.x = 1 end end",
        ],
        "Attempt to modify a readonly table",
    );
}

#[test]
fn settings_last_for_one_script() {
    let mut vm = vm();
    let first = "cjson.encode_number_precision(2) collectgarbage('stop') redis.setresp(3) \
        math.randomseed(1) return math.random(1e9)";
    let seeded = run(&mut vm, first);
    run(&mut vm, "math.randomseed(1)");
    assert_ne!(run(&mut vm, "return math.random(1e9)"), seeded);
    let second = "for i = 1, 2000 do local s = string.rep('x', 1e4) .. i end \
        return {cjson.encode(1.234), true}";
    assert_eq!(run(&mut vm, second), "*2 $5 1.234 :1");
}

#[test]
fn nested_replies_pass_through_a_script_unchanged() {
    assert_eq!(
        run(&mut vm(), "redis.setresp(3) return redis.call('nested')"),
        "*5 %1 $3 set ~1 $6 member *0 ,1.5 =9 txt:words -ERR inner"
    );
}

#[test]
fn lua_5_1_habits_work() {
    let mut vm = vm();
    for (script, expected) in [
        ("return #{1, nil, 3}", ":3"),
        ("local x = 3 return #{1, nil, x, nil, x}", ":5"),
        (r"return '\.\x41\z'", "$5 .x41z"),
        (
            "local function f(a, ...) return arg.n + arg[2] end return f(1, 2, 30)",
            ":32",
        ),
        (
            "local function f(n) if n == 0 then return 7 end return f(n - 1) end return f(1e5)",
            ":7",
        ),
        ("return math.mod(7, 4) + #string.gfind('ab', '%a+')()", ":5"),
        (
            "\nreturn redis.call('missing')",
            "ERR Unknown Redis command called from script script: test, on @user_script:2.",
        ),
    ] {
        assert_eq!(run(&mut vm, script), expected, "{script}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn any_bytes_survive_encoding_and_cannot_break_a_decoder(bytes: Vec<u8>, number: i32) {
        let script = format!(
            "local text, number = ARGV[1], {number}
             for _, decode in ipairs({{cjson.decode, cmsgpack.unpack, struct.size, loadstring}}) do
               pcall(decode, text)
             end
             pcall(struct.unpack, text, text)
             local json = cjson.decode(cjson.encode({{text, number}}))
             local packed = cmsgpack.unpack(cmsgpack.pack({{text, number}}))
             local record = {{struct.unpack('>Hc0i', struct.pack('>Hc0i', #text, text, number))}}
             for _, copy in ipairs({{json, packed, record}}) do
               assert(copy[1] == text and copy[2] == number)
             end
             return 1"
        );
        prop_assert_eq!(run_with(&mut vm(), &script, &bytes), ":1");
    }
}
