//! Deleting the keys that match a pattern, a few at a time.

use minium_collections::ValueType;
use minium_commands::prelude::*;
use minium_resp::Request;
use minium_text::glob;

use crate::executor::Call;

/// How many keys one step looks at.
const KEYS_PER_STEP: usize = 256;

/// How far a client's `UNLINKMATCH` has come. Between steps it holds no lock.
#[derive(Default)]
pub(crate) struct Unlinking {
    cursor: u64,
    deleted: usize,
}

/// Deletes the keys that match a pattern and that the user may write, and counts them.
#[command(generic, arity = -2, write, token, acl = dangerous, syntax = "pattern [TYPE type]")]
fn unlinkmatch(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let mut progress = std::mem::take(&mut call.client.unlinking);
    let pattern = args.parse()?;
    let value_type = args.keyword("TYPE").then(|| parse_type(args)).transpose()?;
    args.finish()?;

    // Step after step under the token would starve the scripts of other workers.
    if !call.nested {
        call.executor.txn.release();
        let shard = Txn::shard_at(progress.cursor);
        if !call.executor.try_begin(&[shard], false) {
            call.client.unlinking = progress;
            return Err(Error::Retry);
        }
    }
    loop {
        progress.step(&mut call.executor.txn, pattern, value_type);
        if progress.cursor == 0 {
            reply.count(progress.deleted);
            return Ok(());
        }
        if !call.nested {
            (call.client.unlinking, call.client.yields) = (progress, true);
            return Err(Error::Retry);
        }
    }
}

impl Unlinking {
    fn step(&mut self, txn: &mut Txn, pattern: &[u8], value_type: Option<ValueType>) {
        let (permit, mut found) = (txn.permit.clone(), Request::default());
        self.cursor = txn.scan(self.cursor, KEYS_PER_STEP, |entry| {
            if value_type.is_none_or(|wanted| wanted == entry.value_type())
                && glob::matches(pattern, entry.key())
                && permit
                    .as_ref()
                    .is_none_or(|permit| permit.may_write("unlinkmatch", entry.key()))
            {
                found.push(entry.key());
            }
        });

        let keys = found.argv().iter();
        let deleted: Vec<_> = keys.filter(|key| txn.delete(Key::new(key))).collect();
        self.deleted += deleted.len();
        if !deleted.is_empty() {
            txn.log_with(&[b"UNLINK"], deleted);
        }
    }
}

fn parse_type(args: &mut Args) -> Result<ValueType> {
    let name: &[u8] = args.parse()?;
    ValueType::ALL
        .into_iter()
        .find(|known| name.eq_ignore_ascii_case(known.name().as_bytes()))
        .ok_or_else(|| Error::concat(&[b"ERR unknown type name '", name, b"'"]))
}
