//! `MIGRATE`: handing keys to another server.
//!
//! The keys stay locked until the target has answered, so that no client sees a key in both
//! places or in neither. As in Redis, the thread waits meanwhile, for at most the timeout a step.

mod link;

use std::time::Duration;

use minium_commands::prelude::*;
use minium_rdb::payload;
use minium_resp::Argv;
use minium_text::NumberText;

pub(crate) use self::link::IdleLinks;
use self::link::{Link, Target};
use crate::executor::Call;

const KEY_POSITION: usize = 3;
const FIRST_OPTION_POSITION: usize = 6;
/// For a timeout that is not positive.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);

struct Migration<'a> {
    target: Target,
    db: i64,
    timeout: Duration,
    keys: Vec<Key<'a>>,
    copy: bool,
    replace: bool,
}

/// Moves keys to another server, deleting each here once it is there.
#[command(generic, arity = -6, write, acl = [dangerous],
    keys = take(KEY_POSITION).found_by(find_keys),
    syntax = "host port key | \"\" destination-db timeout [COPY] [REPLACE] \
              [AUTH password | AUTH2 username password] [KEYS key [key ...]]")]
fn migrate(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let links = &call.server().migration_links;
    let txn = &mut call.executor.txn;
    let mut migration = Migration::parse(args)?;
    migration.keys.retain(|&key| txn.get(key).is_some());
    if migration.keys.is_empty() {
        reply.status("NOKEY");
        return Ok(());
    }

    let mut link = links.open(&migration.target, migration.timeout)?;
    let mut arrived = Vec::new();
    let outcome = migration.transfer(txn, &mut link, &mut arrived);
    links.keep(migration.target, link);

    if !migration.copy {
        arrived.retain(|&key| txn.delete(key));
        if !arrived.is_empty() {
            txn.log_with(&[b"DEL"], arrived);
        }
    }
    outcome.map(|()| reply.ok())
}

impl<'a> Migration<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self> {
        let (host, port, key) = args.parse::<(&[u8], &[u8], Key)>()?;
        let mut numbers = args.clone();
        args.parse::<(&[u8], &[u8])>()?;

        let (mut keys, mut credentials) = (vec![key], Vec::new());
        let (mut copy, mut replace) = (false, false);
        while let Some(option) = args.option() {
            match &*option {
                b"COPY" => copy = true,
                b"REPLACE" => replace = true,
                b"AUTH" => credentials = vec![args.parse::<&[u8]>()?],
                b"AUTH2" => credentials = vec![args.parse()?, args.parse()?],
                b"KEYS" if key.is_empty() => keys = args.rest_keys().collect(),
                b"KEYS" => {
                    return Err(Error::Fixed(
                        "ERR When using MIGRATE KEYS option, \
                         the key argument must be set to the empty string",
                    ));
                }
                _ => return Err(Error::SYNTAX),
            }
        }

        let (db, millis) = numbers.parse::<(i64, i64)>()?;
        Ok(Self {
            target: Target::new(host, port, &credentials),
            db,
            timeout: match millis {
                1.. => Duration::from_millis(millis as u64),
                _ => DEFAULT_TIMEOUT,
            },
            keys,
            copy,
            replace,
        })
    }

    /// Notes in `arrived` each key that the target accepts, and fails with the first refusal.
    fn transfer(&self, txn: &mut Txn, link: &mut Link, arrived: &mut Vec<Key<'a>>) -> Result {
        link.select(self.db)?;
        let now = txn.now();
        for &key in &self.keys {
            let entry = txn.peek(key).expect("the clock stands still");
            let ttl = entry.deadline().map_or(0, |at| (at - now).max(1));
            let (ttl, dumped) = (NumberText::int(ttl), payload::dump(entry));
            let command: [&[u8]; _] = [b"RESTORE", &key, &ttl, &dumped, b"REPLACE"];
            link.send(&command[..command.len() - usize::from(!self.replace)])?;
        }

        let mut outcome = Ok(());
        for &key in &self.keys {
            match link.receive()? {
                Ok(()) => arrived.push(key),
                refusal => outcome = outcome.and(refusal),
            }
        }
        outcome
    }
}

/// The words after `KEYS`, or else the one key.
fn find_keys(argv: Argv, visit: &mut dyn FnMut(usize)) {
    let mut position = FIRST_OPTION_POSITION;
    while let Some(word) = argv.get(position) {
        let is = |option: &str| word.eq_ignore_ascii_case(option.as_bytes());
        if is("KEYS") {
            return (position + 1..argv.len()).for_each(visit);
        }
        position += 1 + usize::from(is("AUTH")) + 2 * usize::from(is("AUTH2"));
    }
    visit(KEY_POSITION);
}
