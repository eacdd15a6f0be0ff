//! The generated pages of the manual.

use std::collections::HashSet;
use std::{env, fs};

use minium_engine::reference;
use minium_engine::settings::Setting;

#[test]
fn the_reference_pages_match_the_declarations() {
    for (path, page) in [
        ("docs/commands.md", reference::commands()),
        ("docs/configuration.md", reference::settings()),
    ] {
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(path, &page).unwrap();
        }
        assert!(
            fs::read_to_string(path).unwrap() == page,
            "{path} is stale: run this test with UPDATE_DOCS=1"
        );
    }
}

#[test]
fn no_two_settings_share_a_name() {
    let mut seen = HashSet::new();
    for name in Setting::all().flat_map(Setting::names) {
        assert!(seen.insert(name.clone()), "{name} is declared twice");
    }
}
