//! Today's 50 best sellers, from a sorted set that each sale adds to.

mod server;

use redis::{Commands, RedisResult};

const SALES: &str = "sales:today";

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    let () = db.del(SALES)?;
    for good in 1..=200 {
        let () = db.zincr(SALES, format!("good-{good}"), good)?;
    }
    let () = db.zincr(SALES, "good-7", 500)?;

    let best: Vec<(String, u64)> = db.zrevrange_withscores(SALES, 0, 49)?;
    for (rank, (good, sold)) in (1..).zip(best) {
        println!("{rank}. {good} sold {sold}");
    }
    Ok(())
}
