//! The command line: one flag for each setting.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::{Arg, ArgAction, Args, Command, FromArgMatches, value_parser};
use minium_engine::settings::{Setting, Settings, Source};

/// What the command line asks for.
pub enum Action {
    Serve(Box<Settings>),
    Cli(Box<minium_cli::Options>),
    Check { dir: PathBuf, repair: bool },
}

pub fn parse() -> anyhow::Result<Action> {
    let command = Command::new("minium")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .subcommand(check_command())
        .subcommand(minium_cli::Options::augment_args(Command::new("cli")))
        .arg(
            Arg::new("FILE")
                .value_parser(value_parser!(PathBuf))
                .help("A configuration file in Redis's format. Flags override it"),
        )
        .args(Setting::all().map(flag));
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

    if let Some(cli) = matches.subcommand_matches("cli") {
        return Ok(Action::Cli(Box::new(FromArgMatches::from_arg_matches(
            cli,
        )?)));
    }
    if let Some(check) = matches.subcommand_matches("check") {
        return Ok(Action::Check {
            dir: check.get_one("DIR").cloned().unwrap_or_default(),
            repair: check.get_flag("repair"),
        });
    }

    let mut settings = Settings::default();
    if let Some(path) = matches.get_one::<PathBuf>("FILE") {
        Source::new(&mut settings)
            .read_file(path)
            .map_err(anyhow::Error::msg)?;
    }
    let mut flags = Source::new(&mut settings);
    for name in Setting::all().map(Setting::name) {
        for words in matches
            .get_occurrences::<String>(&name)
            .into_iter()
            .flatten()
        {
            let value = words.cloned().collect::<Vec<_>>().join(" ");
            flags
                .set(&name, &value)
                .map_err(|reason| anyhow!("--{reason}"))?;
        }
    }
    Ok(Action::Serve(Box::new(settings)))
}

fn check_command() -> Command {
    let dir = Arg::new("DIR")
        .default_value(".")
        .value_parser(value_parser!(PathBuf));
    let repair = Arg::new("repair").long("repair").action(ArgAction::SetTrue);
    Command::new("check")
        .about("Verifies the files of a data folder that no server is using")
        .arg(dir.help("The data folder"))
        .arg(repair.help("Goes back to the last sound state, keeping the original files"))
}

fn flag(setting: &Setting) -> Arg {
    Arg::new(setting.name())
        .long(setting.name())
        .aliases(setting.aliases)
        .value_name("VALUE")
        .action(ArgAction::Append)
        .num_args(1..)
        .allow_negative_numbers(true)
        .hide(!setting.has_effect || !Setting::own().iter().any(|own| std::ptr::eq(own, setting)))
        .help(format!(
            "{} [default: {:?}]",
            setting.description(),
            setting.default
        ))
}
