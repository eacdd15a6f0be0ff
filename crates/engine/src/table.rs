//! Every command, and finding one by name.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minium_commands::prelude::*;
use minium_commands::{Categories, DataHandler, Flags, Spec, data_commands};
use minium_resp::Argv;

use crate::commands::help;
use crate::executor::Call;
use crate::insight::Stopwatch;
use crate::outline::Outline;

const INDEX_SLOTS: usize = 2048;
/// How much of an unknown command its error repeats.
const MAX_ECHOED_BYTES: usize = 128;

pub(crate) type ServerHandler = fn(&mut Call, &mut Args, &mut Reply) -> Result;

/// A command that needs its client or the server, as `#[command]` declares it.
pub(crate) struct ServerCommand {
    pub(crate) spec: Spec,
    pub(crate) handler: ServerHandler,
}

inventory::collect!(ServerCommand);

#[derive(Clone, Copy)]
pub(crate) enum Handler {
    Data(DataHandler),
    Server(ServerHandler),
}

pub struct Command {
    /// Dense, from 0, over commands and subcommands alike.
    pub id: usize,
    pub spec: Spec,
    pub subcommands: Vec<Command>,
    pub(crate) handler: Handler,
    /// The words that name the command: 1, or 2 for a subcommand.
    pub(crate) name_words: usize,
    /// See [`Stopwatch::is_quick`].
    pub(crate) is_quick: bool,
    outline: Outline,
}

impl Command {
    /// The last word of the name.
    pub fn own_name(&self) -> &'static str {
        self.spec.name.rsplit('|').next().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn has(&self, flags: Flags) -> bool {
        self.spec.flags.intersects(flags)
    }

    fn subcommand(&self, name: &[u8]) -> Option<&Self> {
        self.subcommands
            .iter()
            .find(|command| name.eq_ignore_ascii_case(command.own_name().as_bytes()))
    }
}

pub struct Table {
    commands: Vec<Command>,
    /// Open addressing over `commands`, with `u16::MAX` in the gaps.
    index: Box<[u16; INDEX_SLOTS]>,
    id_count: usize,
}

pub static TABLE: LazyLock<Table> = LazyLock::new(Table::build);

impl Table {
    /// The commands in the order of their names, without their subcommands.
    pub fn top_level(&self) -> &[Command] {
        &self.commands
    }

    /// Commands and subcommands.
    pub fn all(&self) -> impl Iterator<Item = &Command> {
        self.commands
            .iter()
            .flat_map(|command| std::iter::once(command).chain(&command.subcommands))
    }

    /// One more than the highest id.
    pub fn id_count(&self) -> usize {
        self.id_count
    }

    /// Finds `get` or `config|get`, in any letter case.
    pub fn by_full_name(&self, name: &[u8]) -> Option<&Command> {
        let mut words = name.splitn(2, |&byte| byte == b'|');
        let command = self.by_name(words.next()?)?;
        words
            .next()
            .map_or(Some(command), |word| command.subcommand(word))
    }

    /// The command that `argv` names, whatever its arity.
    #[inline(always)]
    pub fn find(&self, argv: Argv) -> Option<&Command> {
        let command = self.by_name(argv.get(0)?)?;
        if command.subcommands.is_empty() {
            return Some(command);
        }
        argv.get(1)
            .map_or(Some(command), |word| command.subcommand(word))
    }

    /// The error for a command that [`Self::find`] does not know.
    #[cold]
    pub fn unknown(&self, argv: Argv) -> Error {
        fn clip(bytes: &[u8], room: usize) -> &[u8] {
            let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            &text[..text.len().min(room)]
        }
        let word = |index| clip(argv.get(index).unwrap_or_default(), MAX_ECHOED_BYTES);
        if argv.get(0).and_then(|name| self.by_name(name)).is_some() {
            let container = word(0).to_ascii_uppercase();
            return Error::concat(&[
                b"ERR unknown subcommand '",
                word(1),
                b"'. Try ",
                &container,
                b" HELP.",
            ]);
        }

        let mut echoed = Vec::new();
        for argument in argv.iter().skip(1) {
            let room = MAX_ECHOED_BYTES.saturating_sub(echoed.len());
            if room == 0 {
                break;
            }
            echoed.extend([b"'", clip(argument, room), b"' "].concat());
        }
        let lead: &[u8] = if argv.len() > 1 {
            b", with args beginning with: "
        } else {
            b""
        };
        Error::concat(&[b"ERR unknown command '", word(0), b"'", lead, &echoed])
    }

    #[inline(always)]
    fn by_name(&self, name: &[u8]) -> Option<&Command> {
        let outline = Outline::of(name);
        let mut slot = outline.home_slot(INDEX_SLOTS);
        loop {
            let command = self
                .commands
                .get(usize::from(self.index[slot % INDEX_SLOTS]))?;
            if command.outline == outline
                && (outline.is_whole() || name.eq_ignore_ascii_case(command.spec.name.as_bytes()))
            {
                return Some(command);
            }
            slot += 1;
        }
    }

    fn build() -> Self {
        let data = data_commands().map(|command| (command.spec, Handler::Data(command.handler)));
        let server = inventory::iter::<ServerCommand>.into_iter();
        let mut declared: Vec<_> = data
            .chain(server.map(|c| (c.spec, Handler::Server(c.handler))))
            .collect();
        declared.sort_by_key(|(spec, _)| spec.name);

        let mut id_count = 0;
        let mut new = |spec: Spec, handler| {
            id_count += 1;
            let name_words = spec.name.split('|').count();
            Command {
                id: id_count - 1,
                spec,
                subcommands: Vec::new(),
                handler,
                name_words,
                is_quick: Stopwatch::is_quick(&spec),
                outline: Outline::of(spec.name.as_bytes()),
            }
        };
        let mut by_name = BTreeMap::<&str, Command>::new();
        for (spec, handler) in declared {
            let Some((name, _)) = spec.name.split_once('|') else {
                let earlier = by_name.insert(spec.name, new(spec, handler));
                assert!(earlier.is_none(), "{} is declared twice", spec.name);
                continue;
            };
            let container = by_name
                .entry(name)
                .or_insert_with(|| new(container_spec(name, spec), Handler::Server(help)));
            if container.subcommands.is_empty() {
                let spec = help_spec(container.spec, spec);
                container.subcommands.push(new(spec, Handler::Server(help)));
            }
            container.subcommands.push(new(spec, handler));
        }

        let commands: Vec<_> = by_name.into_values().collect();
        let mut index = Box::new([u16::MAX; INDEX_SLOTS]);
        for (place, command) in (0..).zip(&commands) {
            let home = command.outline.home_slot(INDEX_SLOTS);
            let free = (home..).find(|slot| index[slot % INDEX_SLOTS] == u16::MAX);
            index[free.expect("the index has gaps") % INDEX_SLOTS] = place;
        }
        Self {
            commands,
            index,
            id_count,
        }
    }
}

/// A container such as `CONFIG` follows from its subcommands.
fn container_spec(name: &'static str, member: Spec) -> Spec {
    Spec {
        name,
        summary: "Groups its subcommands.",
        syntax: "subcommand [argument ...]",
        group: member.group.uncategorised(),
        arity: -2,
        flags: Flags::empty(),
        extra_categories: Categories::empty(),
        keys: &[],
        member: None,
    }
}

fn help_spec(container: Spec, member: Spec) -> Spec {
    Spec {
        name: format!("{}|help", container.name).leak(),
        summary: "Lists the subcommands.",
        syntax: "",
        arity: 2,
        flags: Flags::LOADING | Flags::STALE,
        group: member.group,
        ..container
    }
}
