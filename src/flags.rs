//! The command line: one flag for each setting.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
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
    let (others, flags) = split_off_settings(&command)?;
    let matches = match command.try_get_matches_from(others) {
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
    let mut source = Source::new(&mut settings);
    for (name, words) in flags {
        source
            .set(&name, &words)
            .map_err(|reason| anyhow!("command line: {reason}"))?;
    }
    // Backup tools find the dump through `CONFIG GET dir`.
    settings.dir = std::path::absolute(&settings.dir).context("dir is not a path")?;
    Ok(Action::Serve(Box::new(settings)))
}

/// A setting's name and its words.
type Flag = (String, Vec<String>);

/// As in Redis, a flag takes all the words up to the next `--`, such as `--bind * -::*`. Clap
/// would read some of those as short flags, so it gets only the other arguments.
fn split_off_settings(command: &Command) -> anyhow::Result<(Vec<OsString>, Vec<Flag>)> {
    let mut others: Vec<_> = std::env::args_os().collect();
    let is_subcommand = others
        .get(1)
        .is_some_and(|name| command.find_subcommand(name).is_some());
    if is_subcommand
        || others
            .iter()
            .any(|word| word == "--help" || word == "--version")
    {
        return Ok((others, Vec::new()));
    }
    let first = others
        .iter()
        .position(|word| word.as_encoded_bytes().starts_with(b"--"));
    let mut flags: Vec<Flag> = Vec::new();
    for word in others.split_off(first.unwrap_or(others.len())) {
        let word = word.to_str().context("a flag is not UTF-8")?;
        match word
            .strip_prefix("--")
            .map(|flag| (flag, flag.split_once('=')))
        {
            Some((_, Some((name, value)))) => flags.push((name.into(), vec![value.into()])),
            Some((name, None)) => flags.push((name.into(), Vec::new())),
            None => flags
                .last_mut()
                .expect("a flag comes first")
                .1
                .push(word.into()),
        }
    }
    Ok((others, flags))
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

/// A line of `--help`.
fn flag(setting: &Setting) -> Arg {
    Arg::new(setting.name())
        .long(setting.name())
        .value_name("VALUE")
        .num_args(1..)
        .hide(!setting.has_effect || !Setting::own().iter().any(|own| std::ptr::eq(own, setting)))
        .help(format!(
            "{} [default: {:?}]",
            setting.description(),
            setting.default
        ))
}
