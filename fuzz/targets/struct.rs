//! `struct` with any format, on any bytes.

#![no_main]

const SCRIPT: &str = "
    local format, bytes = ARGV[1], ARGV[2]
    pcall(struct.size, format)
    pcall(struct.pack, format, -1.5, bytes, 2^63, 0/0, 255, bytes)
    pcall(struct.unpack, format, bytes, tonumber(bytes))
    pcall(function() struct.pack(format, struct.unpack(format, bytes)) end)
";

libfuzzer_sys::fuzz_target!(|input: (&[u8], &[u8])| {
    minium_fuzz::run_script(SCRIPT, &[input.0, input.1]);
});
