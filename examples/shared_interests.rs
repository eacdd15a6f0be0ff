//! What two people have in common, by intersecting sets.

mod server;

use std::collections::BTreeSet;

use redis::{RedisResult, TypedCommands};

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    db.sadd("interests:ada", &["chess", "hiking", "jazz", "poetry"])?;
    db.sadd("interests:lin", &["cooking", "jazz", "chess"])?;

    let both = ["interests:ada", "interests:lin"];
    println!("shared: {:?}", BTreeSet::from_iter(db.sinter(&both)?));
    println!("only Ada: {:?}", BTreeSet::from_iter(db.sdiff(&both)?));
    Ok(())
}
