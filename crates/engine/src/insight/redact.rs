//! Keeping passwords out of everything that repeats a command.

use minium_resp::Argv;

use crate::settings::Setting;
use crate::table::Command;

const REDACTED: &[u8] = b"(redacted)";

/// The command's words, with secrets replaced.
pub(super) fn redacted<'a>(
    command: &Command,
    argv: Argv<'a>,
) -> impl ExactSizeIterator<Item = &'a [u8]> {
    let name = command.spec.name;
    argv.iter().enumerate().map(move |(position, word)| {
        let before = |distance| position.checked_sub(distance).and_then(|at| argv.get(at));
        let follows = |keyword: &str, distance| {
            before(distance).is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()))
        };
        let secret = match name {
            "auth" => position >= 1,
            "acl|setuser" | "acl|getuser" | "acl|deluser" => position >= 2,
            // The command that is asked about may hold a password.
            "acl|dryrun" => position >= 4,
            "command|getkeys" | "command|getkeysandflags" => position >= 3,
            "hello" => follows("AUTH", 1) || follows("AUTH", 2),
            "migrate" => follows("AUTH", 1) || follows("AUTH2", 1) || follows("AUTH2", 2),
            "config|set" if position > 1 && position % 2 == 1 => {
                let setting = before(1).and_then(|name| Setting::named(str::from_utf8(name).ok()?));
                // An unknown name may be a secret one, misspelled.
                setting.is_none_or(|setting| setting.is_secret)
            }
            _ => false,
        };
        if secret { REDACTED } else { word }
    })
}
