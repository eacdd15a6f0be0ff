//! The reference pages, written from the declarations of commands and settings.

use std::collections::BTreeMap;

use crate::settings::Setting;
use crate::table::TABLE;

/// The text of `docs/commands.md`.
pub fn commands() -> String {
    let mut groups = BTreeMap::<&str, String>::new();
    for command in TABLE.all().filter(|command| command.own_name() != "help") {
        if command.subcommands.is_empty() || command.spec.arity == -1 {
            let spec = &command.spec;
            let usage = format!("{} {}", spec.title(), spec.syntax);
            *groups.entry(spec.group.name).or_default() +=
                &row(&[&code(usage.trim_end()), spec.summary]);
        }
    }
    let mut page = "# Commands\n\nEach behaves as in Redis 8.8, apart from what \
        [compatibility.md](compatibility.md) lists.\n"
        .to_owned();
    page += GENERATED;
    for (group, rows) in groups {
        page += &format!("\n## {group}\n\n| Command | What it does |\n|---|---|\n{rows}");
    }
    page
}

/// The text of `docs/configuration.md`.
pub fn settings() -> String {
    let mut page =
        "# Settings\n\n[operations.md](operations.md#configuration) says how to set them.\n"
            .to_owned();
    page += GENERATED;
    page += "\n| Setting | Default | `CONFIG SET` | Meaning |\n|---|---|---|---|\n";
    for setting in Setting::own().iter().filter(|setting| setting.has_effect) {
        let live = if setting.only_at_startup { "no" } else { "yes" };
        page += &row(&[
            &names(setting),
            &code(setting.default),
            live,
            &setting.description(),
        ]);
    }

    page += "\n## Accepted with one value only\n\nThese bear on safety or data, so any other value stops start-up.\n";
    page += "\n| Setting | Value | Instead |\n|---|---|---|\n";
    for setting in Setting::unsupported() {
        page += &row(&[
            &names(setting),
            &code(setting.default),
            &setting.description(),
        ]);
    }

    page += "\n## Accepted with no effect\n\nThese tune the internals of Redis or Valkey. The log names those that are set.\n\n";
    let inert: Vec<_> = Setting::all()
        .filter(|setting| !setting.has_effect)
        .map(names)
        .collect();
    page + &inert.join(",\n") + ".\n"
}

const GENERATED: &str =
    "\n<!-- Generated: `UPDATE_DOCS=1 cargo test --test reference` rewrites this page. -->\n";

fn names(setting: &Setting) -> String {
    setting
        .names()
        .map(|name| code(&name))
        .collect::<Vec<_>>()
        .join(", ")
}

fn code(text: &str) -> String {
    format!("`{}`", if text.is_empty() { "\"\"" } else { text })
}

fn row(cells: &[&str]) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}
