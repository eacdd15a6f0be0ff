//! A `RESTORE` payload is refused, or gives a value that survives another round.

#![no_main]

use minium_rdb::payload;

/// Version 14, and the zero that stands for "no checksum".
const FOOTER: &[u8] = b"\x0E\0\0\0\0\0\0\0\0\0";

libfuzzer_sys::fuzz_target!(|record: &[u8]| {
    for dumped in [record, &[record, FOOTER].concat()] {
        _ = payload::restore_functions(dumped);
        if let Ok(entry) = payload::restore(b"key", dumped) {
            let again = payload::restore(b"key", &payload::dump(&entry)).expect("our own payload");
            assert_eq!(again.member_count(), entry.member_count());
        }
    }
});
