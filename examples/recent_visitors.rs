//! The last 20 visitors, each listed once, the most recent first.

mod server;

use redis::{Connection, RedisResult, TypedCommands};

const VISITORS: &str = "visitors:home";

fn visit(db: &mut Connection, visitor: &str) -> RedisResult<()> {
    redis::pipe()
        .atomic()
        .lrem(VISITORS, 1, visitor)
        .lpush(VISITORS, visitor)
        .ltrim(VISITORS, 0, 19)
        .exec(db)
}

fn main() -> RedisResult<()> {
    let db = &mut server::connect()?;
    for id in (1..=30).chain([28]) {
        visit(db, &format!("user-{id}"))?;
    }
    let visitors = db.lrange(VISITORS, 0, -1)?;
    println!(
        "{} visitors, latest: {}",
        visitors.len(),
        visitors[..4].join(" ")
    );
    Ok(())
}
