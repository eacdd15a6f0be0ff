//! Whatever `cmsgpack` unpacks, it packs and unpacks again.

#![no_main]

const SCRIPT: &str = "
    pcall(cmsgpack.unpack_one, ARGV[1], #ARGV[1] % 3)
    pcall(cmsgpack.unpack_limit, ARGV[1], 2, #ARGV[1] % 5)
    local unpacked, value = pcall(cmsgpack.unpack, ARGV[1])
    if unpacked then pcall(cmsgpack.unpack, cmsgpack.pack(value)) end
";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| minium_fuzz::run_script(SCRIPT, &[bytes]));
