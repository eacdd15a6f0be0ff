//! One set of permissions: commands, keys and channels. A command must fit wholly within one.

use minium_commands::{Categories, Flags, KeyAccess};
use minium_resp::Argv;
use minium_text::glob;

use super::{DefaultChannels, User};
use crate::pubsub::Topic;
use crate::table::{Command, TABLE};

pub(super) const SYNTAX_ERROR: &str = "Syntax error";
const UNKNOWN_NAME: &str = "Unknown command or category name in ACL";
const AFTER_ALL_KEYS: &str = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not \
    valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns";
const AFTER_ALL_CHANNELS: &str = "Adding a pattern after the * pattern (or the 'allchannels' flag) \
    is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of \
    channels";

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Rights: u8 {
        const READ = 1;
        const WRITE = 2;
    }
}

/// What a selector refused. Later variants are the more telling.
#[derive(Clone, Debug)]
pub(super) enum Denial<'a> {
    Command(&'static str),
    /// With its position among the arguments.
    Key((usize, &'a [u8])),
    Channel((usize, &'a [u8])),
}

impl Denial<'_> {
    /// Of several selectors' refusals, the one that got furthest is reported.
    pub(super) fn progress(&self) -> (u8, usize) {
        match self {
            Self::Command(_) => (0, 0),
            Self::Key((position, _)) => (1, *position),
            Self::Channel((position, _)) => (2, *position),
        }
    }

    /// The kind of thing that was refused, and its name.
    pub(super) fn object(&self) -> (&'static str, &[u8]) {
        match self {
            Self::Command(name) => ("command", name.as_bytes()),
            Self::Key((_, key)) => ("key", key),
            Self::Channel((_, channel)) => ("channel", channel),
        }
    }

    pub(super) fn explain(&self, user: &User, names_object: bool) -> Vec<u8> {
        let (kind, object) = self.object();
        let verb = match self {
            Self::Command(_) => "run",
            _ if names_object => "access",
            _ => return format!("No permissions to access a {kind}").into(),
        };
        let lead = format!("User {} has no permissions to {verb} the '", user.name);
        [lead.as_bytes(), object, b"' ", kind.as_bytes()].concat()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Selector {
    /// By command id.
    allowed: Vec<bool>,
    /// Commands that are allowed only with this first argument.
    first_arguments: Vec<(usize, String)>,
    /// The rules that led to `allowed`, starting with `+@all` or `-@all`.
    command_rules: Vec<String>,
    keys: Vec<(Rights, Vec<u8>)>,
    channels: Vec<Vec<u8>>,
}

impl Selector {
    pub(super) fn new(channels: DefaultChannels) -> Self {
        Self {
            allowed: vec![false; TABLE.id_count()],
            first_arguments: Vec::new(),
            command_rules: vec!["-@all".into()],
            keys: Vec::new(),
            channels: Vec::from_iter((channels == DefaultChannels::All).then(|| b"*".into())),
        }
    }

    pub(super) fn apply(&mut self, rule: &[u8]) -> Result<(), &'static str> {
        match rule.to_ascii_lowercase().as_slice() {
            b"allkeys" | b"~*" => self.keys = vec![(Rights::all(), b"*".into())],
            b"resetkeys" => self.keys.clear(),
            b"allchannels" | b"&*" => self.channels = vec![b"*".into()],
            b"resetchannels" => self.channels.clear(),
            // Valkey writes this into its files. No rule here limits a user to some databases.
            b"alldbs" => {}
            b"allcommands" | b"+@all" => self.set_all_commands(true),
            b"nocommands" | b"-@all" => self.set_all_commands(false),
            [b'~' | b'%', ..] => self.add_key_pattern(rule)?,
            [b'&', ..] => self.add_channel_pattern(&rule[1..])?,
            [sign @ (b'+' | b'-'), name @ ..] => {
                self.add_command_rule(
                    *sign == b'+',
                    str::from_utf8(name).map_err(|_| UNKNOWN_NAME)?,
                )?;
            }
            _ => return Err(SYNTAX_ERROR),
        }
        Ok(())
    }

    pub(super) fn check<'a>(&self, command: &Command, argv: Argv<'a>) -> Result<(), Denial<'a>> {
        let is_first_argument = |(id, word): &(usize, String)| {
            *id == command.id
                && argv
                    .get(1)
                    .is_some_and(|first| first.eq_ignore_ascii_case(word.as_bytes()))
        };
        if !self.allowed[command.id]
            && !command.has(Flags::NO_AUTH)
            && !self.first_arguments.iter().any(is_first_argument)
        {
            return Err(Denial::Command(command.spec.name));
        }

        let mut refused_key = None;
        command.spec.for_each_key(argv, |position, spec| {
            let key = argv.get(position).unwrap_or_default();
            let access = spec.access_in(argv);
            let mut needed = Rights::empty();
            needed.set(Rights::READ, access.contains(KeyAccess::ACCESS));
            needed.set(
                Rights::WRITE,
                access.intersects(KeyAccess::UPDATE | KeyAccess::INSERT | KeyAccess::DELETE),
            );
            if refused_key.is_none() && !self.allows_key(needed, key) {
                refused_key = Some(Denial::Key((position, key)));
            }
        });
        refused_key.map_or(Ok(()), Err)?;

        let (topic, count) = match command.spec.name {
            "publish" | "spublish" => (Topic::Channel, 1),
            "subscribe" | "ssubscribe" => (Topic::Channel, usize::MAX),
            "psubscribe" => (Topic::Pattern, usize::MAX),
            _ => return Ok(()),
        };
        let mut channels = argv.iter().enumerate().skip(1).take(count);
        channels
            .find(|(_, name)| !self.allows_channel(topic, name))
            .map(Denial::Channel)
            .map_or(Ok(()), Err)
    }

    pub(super) fn allows_command(&self, command: &Command) -> bool {
        self.allowed[command.id]
    }

    pub(super) fn allows_key(&self, needed: Rights, key: &[u8]) -> bool {
        self.keys
            .iter()
            .any(|(rights, pattern)| rights.contains(needed) && glob::matches(pattern, key))
    }

    pub(super) fn allows_every_key(&self, needed: Rights) -> bool {
        self.keys
            .iter()
            .any(|(rights, pattern)| rights.contains(needed) && pattern == b"*")
    }

    /// A pattern may be subscribed to only if it is granted letter for letter.
    pub(super) fn allows_channel(&self, topic: Topic, name: &[u8]) -> bool {
        self.channels.iter().any(|granted| match topic {
            Topic::Pattern => granted == b"*" || granted == name,
            Topic::Channel | Topic::ShardChannel => glob::matches(granted, name),
        })
    }

    pub(super) fn allows_anything(&self) -> bool {
        self.command_rules == ["+@all"]
            && self.allows_every_key(Rights::all())
            && self.allows_every_channel()
    }

    pub(super) fn command_rules(&self) -> String {
        self.command_rules.join(" ")
    }

    pub(super) fn key_rules(&self) -> Vec<Vec<u8>> {
        let prefix = |rights| match rights {
            Rights::READ => "%R~",
            Rights::WRITE => "%W~",
            _ => "~",
        };
        self.keys
            .iter()
            .map(|(rights, pattern)| [prefix(*rights).as_bytes(), pattern].concat())
            .collect()
    }

    pub(super) fn channel_rules(&self) -> Vec<Vec<u8>> {
        self.channels
            .iter()
            .map(|pattern| [b"&", pattern.as_slice()].concat())
            .collect()
    }

    /// Rules that build this selector from any new one.
    pub(super) fn rules(&self) -> Vec<u8> {
        let mut rules = self.key_rules();
        rules.extend((!self.allows_every_channel()).then(|| b"resetchannels".into()));
        rules.extend(self.channel_rules());
        rules.push(self.command_rules().into());
        rules.join(&b' ')
    }

    fn allows_every_channel(&self) -> bool {
        self.allows_channel(Topic::Pattern, b"*")
    }

    fn set_all_commands(&mut self, allowed: bool) {
        self.allowed.fill(allowed);
        self.first_arguments.clear();
        self.command_rules = vec![if allowed { "+@all" } else { "-@all" }.into()];
    }

    fn add_key_pattern(&mut self, rule: &[u8]) -> Result<(), &'static str> {
        if self
            .keys
            .iter()
            .any(|(rights, pattern)| rights.is_all() && pattern == b"*")
        {
            return Err(AFTER_ALL_KEYS);
        }
        let mut parts = rule.splitn(2, |&byte| byte == b'~');
        let rights = match parts
            .next()
            .unwrap_or_default()
            .to_ascii_uppercase()
            .as_slice()
        {
            b"" | b"%RW" | b"%WR" => Rights::all(),
            b"%R" => Rights::READ,
            b"%W" => Rights::WRITE,
            _ => return Err(SYNTAX_ERROR),
        };
        let pattern = single_word(parts.next().unwrap_or_default())?;
        match self.keys.iter_mut().find(|(_, known)| known == pattern) {
            Some((known_rights, _)) => *known_rights |= rights,
            None => self.keys.push((rights, pattern.into())),
        }
        // Nothing may follow `~*`, so the rules must not be written out that way.
        if self.allows_every_key(Rights::all()) {
            self.apply(b"allkeys")?;
        }
        Ok(())
    }

    fn add_channel_pattern(&mut self, pattern: &[u8]) -> Result<(), &'static str> {
        if self.allows_every_channel() {
            return Err(AFTER_ALL_CHANNELS);
        }
        if !self.allows_channel(Topic::Pattern, single_word(pattern)?) {
            self.channels.push(pattern.into());
        }
        Ok(())
    }

    fn add_command_rule(&mut self, allow: bool, name: &str) -> Result<(), &'static str> {
        let named = TABLE.by_full_name(name.as_bytes());
        let commands: Vec<&Command> = if let Some(category) = name.strip_prefix('@') {
            let category = Categories::named(category.as_bytes()).ok_or(UNKNOWN_NAME)?;
            TABLE
                .all()
                .filter(|command| command.spec.categories().contains(category))
                .collect()
        } else if let Some(command) = named {
            std::iter::once(command)
                .chain(&command.subcommands)
                .collect()
        } else {
            self.add_first_argument(allow, name)?;
            Vec::new()
        };
        for command in commands {
            self.allowed[command.id] = allow;
            self.first_arguments.retain(|(id, _)| *id != command.id);
        }

        // The rule makes earlier ones about the same thing, or a part of it, redundant.
        let is_covered = |rule: &str| {
            rule.strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('|'))
        };
        self.command_rules.retain(|rule| !is_covered(&rule[1..]));
        self.command_rules
            .push(format!("{}{name}", if allow { '+' } else { '-' }));
        Ok(())
    }

    fn add_first_argument(&mut self, allow: bool, name: &str) -> Result<(), &'static str> {
        // In Redis `CLUSTER` has subcommands, which rules may deny. Here all of it is refused.
        let (command, word) = name
            .rsplit_once('|')
            .filter(|(command, _)| allow || command.eq_ignore_ascii_case("cluster"))
            .ok_or(UNKNOWN_NAME)?;
        let command = TABLE.by_full_name(command.as_bytes()).ok_or(UNKNOWN_NAME)?;
        if command.name_words > 1 {
            return Err("Allowing first-arg of a subcommand is not supported");
        }
        if word.is_empty() || single_word(word.as_bytes()).is_err() {
            return Err(SYNTAX_ERROR);
        }
        if !command.subcommands.is_empty() {
            return Err(UNKNOWN_NAME);
        }
        let granted = (command.id, word.to_ascii_lowercase());
        self.first_arguments.retain(|earlier| *earlier != granted);
        self.first_arguments.extend(allow.then_some(granted));
        Ok(())
    }
}

/// Rules are written out separated by spaces, one user to a line.
pub(super) fn single_word(word: &[u8]) -> Result<&[u8], &'static str> {
    if word
        .iter()
        .any(|byte| byte.is_ascii_whitespace() || *byte == 0)
    {
        return Err(SYNTAX_ERROR);
    }
    Ok(word)
}
