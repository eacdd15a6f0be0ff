//! Sequences of data commands from three clients, with time passing between them. Every reply is
//! well-formed, and every value that they leave can be dumped and restored.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use minium_engine::Offline;
use minium_engine::settings::{Settings, Source};
use minium_engine::table::TABLE;
use minium_resp::{Request, Value};

const CLIENTS: usize = 3;
const INSPECTOR: usize = CLIENTS;
const KEYS: [&str; 3] = ["a", "b", "c"];
const AWKWARD: &str = "0 1 2 3 -1 -2 10 200 1000 1.5 -0 inf -inf nan (1 [a (b - + * > $ ~ 0-1 1-* \
    u8 i64 #1 km 4294967296 9223372036854775807 -9223372036854775808 1800000001000 1e308";

/// Commands that need other machines, real time or files are left to the socket tests.
const OTHER_GROUPS: [&str; 3] = ["server", "connection", "scripting"];
const OTHER_COMMANDS: [&str; 3] = ["migrate", "wait", "waitaof"];
const ALSO: [&str; 5] = ["flushall", "swapdb", "select", "hello", "memory|usage"];

/// The words of each command's name, and those of its syntax.
static COMMANDS: LazyLock<Vec<(Vec<&str>, Vec<&str>)>> = LazyLock::new(|| {
    let specs = TABLE.all().map(|command| &command.spec);
    let chosen = specs.filter(|spec| {
        ALSO.contains(&spec.name)
            || !OTHER_GROUPS.contains(&spec.group.name) && !OTHER_COMMANDS.contains(&spec.name)
    });
    let words = |text: &'static str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect()
    };
    chosen
        .map(|spec| (spec.name.split('|').collect(), words(spec.syntax)))
        .collect()
});

/// Follows a command's syntax loosely, so that most requests get past their parser.
fn request(input: &mut Unstructured) -> Result<Request> {
    let (name, syntax) = input.choose(&COMMANDS)?;
    let mut request = Request::from_iter(name.iter().map(|word| word.as_bytes()));
    for word in syntax {
        let awkward = |index| AWKWARD.split(' ').cycle().nth(index).unwrap_or_default();
        let is_option = word.chars().all(|letter| !letter.is_lowercase());
        match input.arbitrary::<u8>()? {
            0..64 => {}
            64..68 => {
                let len = input.int_in_range(0..=12)?;
                request.push(input.bytes(len)?);
            }
            68 => request.push(&vec![b'x'; input.int_in_range(0..=20_000)?]),
            69 => {
                for number in 0..2 * input.int_in_range(0..=300)? {
                    request.push(number.to_string().as_bytes());
                }
            }
            _ if is_option => request.push(word.as_bytes()),
            choice if ["key", "source", "destination"].contains(word) || choice < 90 => {
                request.push(KEYS[usize::from(choice) % KEYS.len()].as_bytes());
            }
            choice => request.push(awkward(choice.into()).as_bytes()),
        }
    }
    Ok(request)
}

fn call(server: &mut Offline, client: usize, request: &Request) -> Vec<Value> {
    let mut bytes = Vec::new();
    request.argv().encode(&mut bytes);
    let output = server.send(client, &bytes);
    let (mut rest, mut replies) = (&output[..], Vec::new());
    while !rest.is_empty() {
        replies.push(Value::read(&mut rest).expect("a well-formed reply"));
    }
    replies
}

fn converse(server: &mut Offline, input: &mut Unstructured) -> Result<()> {
    while !input.is_empty() {
        match input.arbitrary::<u8>()? {
            0..8 => server.pass(input.int_in_range(1..=2000)?),
            choice => {
                // Most requests come from one client, so that its transactions get somewhere.
                let client = usize::from(choice) % 8 % CLIENTS * usize::from(choice < 64);
                call(server, client, &request(input)?);
            }
        }
    }
    Ok(())
}

fn restores_what_it_dumps(server: &mut Offline, key: &[u8]) {
    let dump = call(server, INSPECTOR, &Request::from_iter([b"DUMP", key]));
    if let Some(payload) = dump[0].as_bytes() {
        let restore = Request::from_iter([b"RESTORE", key, b"0", payload, b"REPLACE"]);
        let reply = call(server, INSPECTOR, &restore);
        assert_eq!(reply[0].as_bytes(), Some(&b"OK"[..]), "{reply:?}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut settings = Settings::default();
    let mut source = Source::new(&mut settings);
    source.set("proto-max-bulk-len", &["1mb".into()]).unwrap();
    source
        .set("notify-keyspace-events", &["KEA".into()])
        .unwrap();

    Offline::run(settings, CLIENTS + 1, |server| {
        _ = converse(server, &mut Unstructured::new(input));
        for key in KEYS {
            restores_what_it_dumps(server, key.as_bytes());
        }
    });
});
