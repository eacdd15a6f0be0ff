//! The command line: one flag for each setting.

use anyhow::{anyhow, bail};
use clap::{Arg, Command};
use minium_engine::settings::{SETTINGS, Setting, Settings};

pub fn parse() -> anyhow::Result<Settings> {
    let command = Command::new("minium")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .args_override_self(true)
        .args(SETTINGS.iter().map(flag));
    let matches = match command.try_get_matches() {
        Ok(matches) => matches,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            let message = error.to_string();
            let line = message
                .lines()
                .next()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            bail!("{line}; see --help");
        }
    };

    let mut settings = Settings::default();
    for setting in SETTINGS {
        let name = setting.name();
        if let Some(words) = matches.get_many::<String>(&name) {
            let value = words.cloned().collect::<Vec<_>>().join(" ");
            setting
                .set(&mut settings, &value)
                .map_err(|reason| anyhow!("--{name} {value:?}: {reason}"))?;
        }
    }
    Ok(settings)
}

fn flag(setting: &Setting) -> Arg {
    Arg::new(setting.name())
        .long(setting.name())
        .aliases(setting.aliases)
        .value_name("VALUE")
        .num_args(1..)
        .allow_negative_numbers(true)
        .hide(!setting.has_effect)
        .help(format!(
            "{} [default: {:?}]",
            setting.summary.concat().trim(),
            setting.default
        ))
}
