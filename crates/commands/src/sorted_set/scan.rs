//! Walking a sorted set with a cursor.

use minium_collections::{Bytes, SortedSet, View};
use minium_text::NumberText;

use crate::prelude::*;
use crate::scan::{Cursor, ScanOptions, reply_with_page};

/// Returns some members and their scores, and a cursor to go on from.
#[command(sorted_set, arity = -3, readonly, keys = read(1),
          syntax = "key cursor [MATCH pattern] [COUNT count] [NOSCORES]")]
fn zscan(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result {
    let (key, Cursor(cursor)) = args.parse()?;
    let Some(set) = txn.read::<SortedSet>(key)? else {
        reply_with_page(reply, 0, [b""; 0]);
        return Ok(());
    };
    let mut with_scores = true;
    let options = ScanOptions::parse(args, |option, _| {
        match option {
            b"NOSCORES" => with_scores = false,
            b"NOVALUES" => {
                return Err(Error::Fixed(
                    "ERR NOVALUES option can only be used in HSCAN",
                ));
            }
            _ => return Err(Error::SYNTAX),
        }
        Ok(())
    })?;

    // Redis and Valkey both spell the scores of a large set at full length here.
    let spell = match set {
        View::Packed(_) => NumberText::float,
        View::Large(_) => NumberText::long_float,
    };
    let mut found = Vec::new();
    let cursor = set.scan(cursor, options.count, |(member, score)| {
        if options.matches(member) {
            found.push(Bytes::Stored(member));
            found.extend(with_scores.then(|| Bytes::Number(spell(score))));
        }
    });
    reply_with_page(reply, cursor, found);
    Ok(())
}
