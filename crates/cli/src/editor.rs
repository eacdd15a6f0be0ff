//! The prompt: history, completion and hints.

use std::borrow::Cow;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Context, Editor, Helper};

use crate::{Session, words_of};

const HISTORY_FILE: &str = ".minium_history";
/// A line with one of these words may hold a password.
const SECRET_WORDS: [&str; 4] = ["auth", "requirepass", "setuser", "pass"];

/// One command, for completion and `help`.
pub struct CommandHelp {
    /// In upper case. A subcommand has two words.
    pub name: String,
    pub syntax: &'static str,
    pub summary: &'static str,
}

struct Commands(Vec<CommandHelp>);

pub(crate) fn prompt(session: &mut Session, commands: Vec<CommandHelp>) -> Result<()> {
    let mut editor = Editor::with_config(
        Config::builder()
            .completion_type(CompletionType::List)
            .build(),
    )?;
    editor.set_helper(Some(Commands(commands)));
    let history = std::env::home_dir().unwrap_or_default().join(HISTORY_FILE);
    if history.exists()
        && let Err(error) = editor.load_history(&history)
    {
        eprintln!("cannot read {}: {error}", history.display());
    }

    loop {
        let line = match editor.readline(&session.connection.prompt()) {
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => return Ok(()),
            line => line?,
        };
        let lower = line.to_lowercase();
        if !lower.split_whitespace().any(is_secret) && editor.add_history_entry(&line)? {
            // A home folder that cannot be written costs only the history.
            editor.append_history(&history).ok();
        }
        match (
            lower.split_whitespace().collect::<Vec<_>>().as_slice(),
            editor.helper(),
        ) {
            (["exit" | "quit"], _) => return Ok(()),
            (["help", topic @ ..], Some(commands)) => commands.print_help(&topic.join(" ")),
            _ => {
                if let Err(error) = words_of(line.as_bytes()).and_then(|words| session.run(&words))
                {
                    eprintln!("{error:#}");
                }
            }
        }
    }
}

fn is_secret(word: &str) -> bool {
    SECRET_WORDS.iter().any(|secret| {
        word.trim_matches(['"', '\''])
            .trim_end_matches('2')
            .ends_with(secret)
    })
}

impl Commands {
    fn starting_with(&self, typed: &str) -> impl Iterator<Item = &CommandHelp> {
        let typed = typed.to_uppercase();
        self.0
            .iter()
            .filter(move |command| command.name.starts_with(&typed))
    }

    fn print_help(&self, topic: &str) {
        if topic.is_empty() {
            return println!("Type a command, or `help NAME`. Tab completes, and `quit` leaves.");
        }
        if self.starting_with(topic).next().is_none() {
            return println!("No command starts with {topic:?}.");
        }
        for CommandHelp {
            name,
            syntax,
            summary,
        } in self.starting_with(topic)
        {
            println!("{name} {syntax}\n    {summary}");
        }
    }
}

impl Completer for Commands {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        let in_typed_case = |command: &CommandHelp| match typed.chars().any(char::is_lowercase) {
            true => command.name.to_lowercase(),
            false => command.name.clone(),
        };
        Ok((0, self.starting_with(typed).map(in_typed_case).collect()))
    }
}

/// Shown after the cursor, but never inserted.
struct Syntax(String);

impl Hint for Syntax {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Commands {
    type Hint = Syntax;

    /// The command's syntax, less the fixed arguments that have been typed.
    fn hint(&self, line: &str, _: usize, _: &Context) -> Option<Syntax> {
        let words = words_of(line.as_bytes()).ok()?;
        let (name_words, command) = [2, 1].into_iter().find_map(|count| {
            let name = words.get(..count)?.join(&b' ').to_ascii_uppercase();
            Some((
                count,
                self.0
                    .iter()
                    .find(|command| command.name.as_bytes() == name)?,
            ))
        })?;
        let parts = command.syntax.split(' ');
        let fixed = parts
            .clone()
            .take_while(|part| !part.starts_with('['))
            .count();
        let rest: Vec<_> = parts.skip(fixed.min(words.len() - name_words)).collect();
        Some(Syntax(format!(
            "{}{}",
            if line.ends_with(' ') { "" } else { " " },
            rest.join(" ")
        )))
    }
}

impl Highlighter for Commands {
    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("\x1b[2m{hint}\x1b[0m").into()
    }
}

impl Validator for Commands {}

impl Helper for Commands {}
