//! Glob matching ends in time, and agrees with the literal prefix that scans rely on.

#![no_main]

use minium_text::glob;

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8])| {
    let (pattern, text) = input;
    if glob::matches(pattern, text) {
        assert!(text.starts_with(glob::literal_prefix(pattern)));
    }
});
