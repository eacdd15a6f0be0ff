//! The latest 100 goods, in a list that is trimmed as it grows.

mod server;

use redis::{RedisResult, TypedCommands};

const LATEST: &str = "goods:latest";

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    for id in 1..=250 {
        redis::pipe()
            .atomic()
            .lpush(LATEST, format!("good-{id}"))
            .ltrim(LATEST, 0, 99)
            .exec(&mut db)?;
    }
    println!("kept: {}", db.llen(LATEST)?);
    println!("newest: {}", db.lrange(LATEST, 0, 2)?.join(" "));
    println!("oldest: {}", db.lrange(LATEST, -1, -1)?.join(" "));
    Ok(())
}
