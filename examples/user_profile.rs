//! A user's profile in a hash. Values are bytes, so any language comes back as it went in.

mod server;

use std::collections::BTreeMap;

use redis::{RedisResult, TypedCommands};

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    db.hset_multiple(
        "user:1",
        &[("name", "张三"), ("city", "北京"), ("age", "29")],
    )?;
    db.hset("user:1", "city", "上海")?;
    db.hincr("user:1", "age", 1)?;

    for (field, value) in BTreeMap::from_iter(db.hgetall("user:1")?) {
        println!("{field}: {value}");
    }
    Ok(())
}
