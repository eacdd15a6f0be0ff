//! `COMMAND` and `HELP`: the command table, as clients ask for it.

use minium_commands::key_spec::Extent;
use minium_commands::prelude::*;
use minium_commands::{Categories, Flags, KeyAccess, KeySpec, Spec, Word};
use minium_text::glob;

use super::syntax;
use crate::executor::Call;
use crate::table::{Command, TABLE};

/// Lists a container's subcommands.
pub(crate) fn help(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let container = args
        .argv()
        .get(0)
        .and_then(|name| TABLE.by_full_name(name))
        .ok_or(Error::SYNTAX)?;
    reply.array(1 + 2 * container.subcommands.len());
    reply.status(format!(
        "{} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:",
        container.spec.name.to_uppercase()
    ));
    for command in container
        .subcommands
        .iter()
        .skip(1)
        .chain(container.subcommands.first())
    {
        reply.status(
            format!(
                "{} {}",
                command.own_name().to_uppercase(),
                command.spec.syntax
            )
            .trim_end(),
        );
        reply.status(format!("    {}", command.spec.summary));
    }
    Ok(())
}

/// Describes all commands, or the named ones.
#[command(server, name = "command", arity = -1, loading, stale, acl = connection)]
#[command(server, name = "command|info", arity = -2, loading, stale, acl = connection, syntax = "[name ...]")]
fn info(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let commands = named_or_all(args);
    reply.array(commands.len());
    for command in commands {
        match command {
            Some(command) => describe(command, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

/// Returns the summaries and arguments of all commands, or of the named ones.
#[command(server, name = "command|docs", arity = -2, loading, stale, acl = connection, syntax = "[name ...]")]
fn docs(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    document(named_or_all(args).into_iter().flatten().collect(), reply);
    Ok(())
}

/// Counts the commands.
#[command(server, name = "command|count", arity = 2, loading, stale, acl = connection)]
fn count(_: &mut Call, _: &mut Args, reply: &mut Reply) -> Result {
    reply.count(TABLE.top_level().len());
    Ok(())
}

/// Lists the names of commands.
#[command(server, name = "command|list", arity = -2, loading, stale, acl = connection,
    syntax = "[FILTERBY MODULE name|ACLCAT category|PATTERN pattern]")]
fn list(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let mut specs: Vec<_> = TABLE.all().map(|command| &command.spec).collect();
    if args.keyword("FILTERBY") {
        let (filter, value) = args.parse::<(Word, &[u8])>()?;
        match &*filter {
            b"MODULE" => specs.clear(),
            b"ACLCAT" => {
                let category = Categories::named(value);
                specs.retain(|spec| {
                    category.is_some_and(|category| spec.categories().contains(category))
                });
            }
            b"PATTERN" => specs
                .retain(|spec| glob::matches(&value.to_ascii_lowercase(), spec.name.as_bytes())),
            _ => return Err(Error::SYNTAX),
        }
    }
    args.finish()?;
    reply.bulks(specs.iter().map(|spec| spec.name));
    Ok(())
}

/// Returns the keys of a command.
#[command(server, name = "command|getkeys", arity = -3, loading, stale, acl = connection,
    syntax = "command [argument ...]")]
fn getkeys(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    reply.bulks(keys_of(args)?.into_iter().map(|(key, _)| key));
    Ok(())
}

/// Returns the keys of a command, and what it does to each.
#[command(server, name = "command|getkeysandflags", arity = -3, loading, stale, acl = connection,
    syntax = "command [argument ...]")]
fn getkeysandflags(_: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let keys = keys_of(args)?;
    reply.array(keys.len());
    for (key, access) in keys {
        reply.array(2);
        reply.bulk(key);
        describe_access(access, reply);
    }
    Ok(())
}

fn keys_of<'a>(args: &Args<'a>) -> Result<Vec<(&'a [u8], KeyAccess)>> {
    let argv = args.argv().skip(2);
    let spec = &TABLE
        .find(argv)
        .ok_or(Error::Fixed("ERR Invalid command specified"))?
        .spec;
    if spec.keys.is_empty() {
        return Err(Error::Fixed("ERR The command has no key arguments"));
    }
    if !spec.accepts_count(argv.len()) {
        return Err(Error::Fixed(
            "ERR Invalid number of arguments specified for command",
        ));
    }
    let mut keys = Vec::new();
    spec.for_each_key(argv, |position, key| {
        keys.extend(argv.get(position).map(|name| (name, key.access_in(argv))))
    });
    if keys.is_empty() && !spec.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(Error::Fixed("ERR Invalid arguments specified for command"));
    }
    Ok(keys)
}

fn named_or_all(args: &mut Args) -> Vec<Option<&'static Command>> {
    if args.is_empty() {
        return TABLE.top_level().iter().map(Some).collect();
    }
    args.rest().map(|name| TABLE.by_full_name(name)).collect()
}

fn document(commands: Vec<&Command>, reply: &mut Reply) {
    reply.map(commands.len());
    for command in commands {
        let (has_subcommands, arguments) = (
            !command.subcommands.is_empty(),
            syntax::parse(command.spec.syntax),
        );
        reply
            .field(command.spec.name)
            .map(2 + usize::from(has_subcommands || !arguments.is_empty()));
        reply.field("summary").bulk(command.spec.summary);
        reply.field("group").bulk(command.spec.group.name);
        if has_subcommands {
            document(
                command.subcommands.iter().collect(),
                reply.field("subcommands"),
            );
        } else if !arguments.is_empty() {
            syntax::describe(&arguments, reply.field("arguments"));
        }
    }
}

fn describe(command: &Command, reply: &mut Reply) {
    let spec = &command.spec;
    let movable = spec
        .keys
        .iter()
        .any(|key| !matches!(key.extent, Extent::To(_)));
    let flags = (spec.flags & Flags::PUBLIC)
        .iter_names()
        .map(|(name, _)| name.to_lowercase());

    reply.array(10);
    reply.bulk(spec.name);
    reply.int(spec.arity.into());
    statuses(flags.chain(movable.then(|| "movablekeys".into())), reply);
    fixed_key_range(spec)
        .into_iter()
        .for_each(|number| reply.int(number));
    statuses(
        spec.categories()
            .iter_names()
            .map(|(name, _)| format!("@{}", name.to_lowercase())),
        reply,
    );
    reply.set(0);
    reply.set(spec.keys.len());
    spec.keys.iter().for_each(|key| describe_key(key, reply));
    reply.array(command.subcommands.len());
    command
        .subcommands
        .iter()
        .for_each(|command| describe(command, reply));
}

/// The first key, the last and the step, over the keys whose positions are fixed.
fn fixed_key_range(spec: &Spec) -> [i64; 3] {
    let ranges = spec.keys.iter().filter_map(|key| match key.extent {
        Extent::To(last) => Some([key.first as i64, last.into(), key.step as i64]),
        _ => None,
    });
    ranges
        .reduce(|[first, _, step], [_, last, _]| [first, last, step])
        .unwrap_or_default()
}

fn describe_key(key: &KeySpec, reply: &mut Reply) {
    let (first, step) = (key.first as i64, key.step as i64);
    let index = ("index", &[("index", first)][..]);
    let unknown = ("unknown", &[][..]);
    let (begin, find) = match key.extent {
        Extent::To(last) => {
            let last = if last < 0 {
                last.into()
            } else {
                i64::from(last) - first
            };
            (
                index,
                (
                    "range",
                    &[("lastkey", last), ("keystep", step), ("limit", 0)][..],
                ),
            )
        }
        Extent::Counted => (
            index,
            (
                "keynum",
                &[("keynumidx", 0), ("firstkey", 1), ("keystep", step)][..],
            ),
        ),
        Extent::FoundBy(_) => (unknown, unknown),
    };

    reply.map(3);
    describe_access(key.access, reply.field("flags"));
    for (stage, (kind, fields)) in [("begin_search", begin), ("find_keys", find)] {
        reply.field(stage).map(2);
        reply.field("type").bulk(kind);
        reply.field("spec").map(fields.len());
        fields
            .iter()
            .for_each(|(name, value)| reply.field(name).int(*value));
    }
}

fn describe_access(access: KeyAccess, reply: &mut Reply) {
    // The two-letter flags are spelled in capitals.
    let spell = |name: &str| {
        if name.len() == 2 {
            name.into()
        } else {
            name.to_lowercase()
        }
    };
    statuses(access.iter_names().map(|(name, _)| spell(name)), reply);
}

fn statuses(words: impl Iterator<Item = String>, reply: &mut Reply) {
    let words: Vec<_> = words.collect();
    reply.set(words.len());
    words.iter().for_each(|word| reply.status(word));
}
