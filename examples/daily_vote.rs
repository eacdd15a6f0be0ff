//! One vote for each user each day: a set remembers the day's voters, then expires.

mod server;

use redis::{Connection, RedisResult, TypedCommands};

const TWO_DAYS: i64 = 2 * 24 * 3600;

/// Whether the vote counts.
fn vote(db: &mut Connection, day: &str, user: &str) -> RedisResult<bool> {
    let voters = format!("voters:{day}");
    let (is_first,) = redis::pipe()
        .atomic()
        .sadd(&voters, user)
        .expire(&voters, TWO_DAYS)
        .ignore()
        .query(db)?;
    Ok(is_first)
}

fn main() -> RedisResult<()> {
    let db = &mut server::connect()?;
    db.del(&["voters:monday", "voters:tuesday"])?;

    for (day, user) in [
        ("monday", "ada"),
        ("monday", "lin"),
        ("monday", "ada"),
        ("tuesday", "ada"),
    ] {
        let verdict = if vote(db, day, user)? {
            "counted"
        } else {
            "refused"
        };
        println!("{day}, {user}: {verdict}");
    }
    println!("votes on monday: {}", db.scard("voters:monday")?);
    Ok(())
}
