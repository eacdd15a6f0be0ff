//! A queue with several consumers: LPUSH adds a job, and BRPOP hands it to exactly one of them.

mod server;

use std::thread;

use redis::{RedisResult, TypedCommands};

const QUEUE: &str = "queue:mail";
const CONSUMERS: usize = 3;

/// Takes jobs until it is told to stop, and returns how many it took.
fn consume() -> RedisResult<usize> {
    let mut db = server::connect()?;
    let mut done = 0;
    while db.brpop(QUEUE, 0.0)?.is_some_and(|[_, job]| job != "stop") {
        done += 1;
    }
    Ok(done)
}

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    let consumers: Vec<_> = (0..CONSUMERS).map(|_| thread::spawn(consume)).collect();
    for id in 1..=100 {
        db.lpush(QUEUE, format!("mail-{id}"))?;
    }
    db.lpush(QUEUE, &["stop"; CONSUMERS])?;

    let mut done = 0;
    for consumer in consumers {
        done += consumer.join().expect("a consumer panicked")?;
    }
    println!(
        "{CONSUMERS} consumers did {done} jobs, {} left",
        db.llen(QUEUE)?
    );
    Ok(())
}
