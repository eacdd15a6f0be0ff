//! A stream gives the same requests however it is cut into reads. Replies parse or fail cleanly.

#![no_main]

use minium_resp::{Argv, Limits, Parsed, Parser, Value};

fn requests(stream: &[u8], read_bytes: usize, limits: Limits) -> Vec<Vec<Vec<u8>>> {
    let (mut parser, mut requests) = (Parser::default(), Vec::new());
    let (mut start, mut end) = (0, 0);
    loop {
        let (input, mut spans) = (&stream[start..end], Vec::new());
        let mut keep = |argv: Argv| requests.push(argv.iter().map(<[u8]>::to_vec).collect());
        match parser.parse(input, limits, &mut spans) {
            Ok(Parsed::Array(len)) => {
                keep(Argv::parsed(&input[..len], &spans));
                start += len;
            }
            Ok(Parsed::Inline(len, request)) => {
                keep(request.argv());
                start += len;
            }
            Ok(Parsed::Incomplete) if end < stream.len() => {
                end = stream.len().min(end + read_bytes);
            }
            _ => return requests,
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, stream @ ..] = input else { return };
    let limits = Limits {
        authenticated: choice % 2 == 0,
        ..Limits::TRUSTED
    };
    assert_eq!(
        requests(stream, 1 + usize::from(choice / 2), limits),
        requests(stream, stream.len(), limits)
    );
    _ = Value::read(&mut &stream[..]);
});
