//! A configuration file is refused, or gives settings that read back as they are shown.

#![no_main]

use std::io::Write;

use minium_engine::settings::{Setting, Settings, Source};
use minium_resp::split_arguments;

fn includes_a_file(line: &[u8]) -> bool {
    let words = split_arguments(line.trim_ascii()).unwrap_or_default();
    let mut names = words.iter().map(|word| word.to_ascii_lowercase());
    names.any(|word| word.ends_with(b"include"))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The first byte picks a real name, so that values are reached at once.
    let [choice, text @ ..] = input else { return };
    let name = Setting::all().nth(usize::from(*choice));
    let name = name.map_or_else(String::new, |setting| setting.name() + " ");
    // The fuzzer must not wander through the machine's files.
    if text.split(|&byte| byte == b'\n').any(includes_a_file) {
        return;
    }
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(&[name.as_bytes(), text].concat()).unwrap();

    let mut settings = Settings::default();
    if Source::new(&mut settings).read_file(file.path()).is_err() {
        return;
    }
    let defaults = Settings::default();
    for setting in Setting::all() {
        let shown = setting.get(&settings);
        if shown != setting.get(&defaults) {
            let outcome = setting.set(&mut Settings::default(), &shown);
            assert_eq!(outcome, Ok(()), "{} {shown}", setting.name());
        }
    }
});
