//! A forum: articles in hashes, votes that close after a week, and two orders for the front page.

mod server;

use redis::{Connection, RedisResult, TypedCommands};

const DAY: i64 = 24 * 3600;
const VOTING_PERIOD: i64 = 7 * DAY;
const BY_TIME: &str = "articles:by-time";
const BY_VOTES: &str = "articles:by-votes";

/// Posts an article with its author's vote, and returns its key.
fn post(db: &mut Connection, author: &str, title: &str, time: i64) -> RedisResult<String> {
    let article = format!("article:{}", db.incr("articles:last-id", 1)?);
    let voters = format!("{article}:voters");
    redis::pipe()
        .atomic()
        .hset_multiple(&article, &[("title", title), ("author", author)])
        .zadd(BY_TIME, &article, time)
        .zadd(BY_VOTES, &article, 1)
        .sadd(&voters, author)
        .expire_at(&voters, time + VOTING_PERIOD)
        .exec(db)?;
    Ok(article)
}

/// Whether the vote counts. Voting closes when the set of voters expires.
fn vote(db: &mut Connection, user: &str, article: &str) -> RedisResult<bool> {
    let voters = format!("{article}:voters");
    redis::transaction(db, &[&voters], |db, transaction| {
        if !db.exists(&voters)? || db.sismember(&voters, user)? {
            return Ok(Some(false));
        }
        transaction.sadd(&voters, user).ignore();
        let done: Option<()> = transaction.zincr(BY_VOTES, article, 1).ignore().query(db)?;
        Ok(done.map(|()| true))
    })
}

fn front_page(db: &mut Connection, order: &str) -> RedisResult<String> {
    let mut titles = Vec::new();
    for article in db.zrevrange(order, 0, 24)? {
        titles.extend(db.hget(article, "title")?);
    }
    Ok(titles.join(", "))
}

fn main() -> RedisResult<()> {
    let db = &mut server::connect()?;
    db.del(&[BY_TIME, BY_VOTES])?;
    let (now, _): (i64, i64) = redis::cmd("TIME").query(db)?;

    let old = post(db, "ada", "Old news", now - 8 * DAY)?;
    let liked = post(db, "lin", "Why B-trees", now - DAY)?;
    post(db, "sam", "Hello", now)?;

    println!("first vote: {}", vote(db, "ada", &liked)?);
    println!("second vote: {}", vote(db, "ada", &liked)?);
    println!("late vote: {}", vote(db, "sam", &old)?);
    println!("by time: {}", front_page(db, BY_TIME)?);
    println!("by votes: {}", front_page(db, BY_VOTES)?);
    Ok(())
}
