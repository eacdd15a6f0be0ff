//! A stock counter that never oversells, however many buyers race for it.

mod server;

use std::thread;

use redis::{RedisResult, TypedCommands};

const STOCK: &str = "stock:kettle";

/// Takes one item if there is one. The transaction starts over if another buyer got in between.
fn buy() -> RedisResult<bool> {
    redis::transaction(&mut server::connect()?, &[STOCK], |db, transaction| {
        if db.get_int(STOCK)? == Some(0) {
            return Ok(Some(false));
        }
        let done: Option<()> = transaction.decr(STOCK, 1).ignore().query(db)?;
        Ok(done.map(|()| true))
    })
}

fn main() -> RedisResult<()> {
    let mut db = server::connect()?;
    db.set(STOCK, 20)?;

    let buyers: Vec<_> = (0..50).map(|_| thread::spawn(buy)).collect();
    let mut sold = 0;
    for buyer in buyers {
        sold += u32::from(buyer.join().expect("a buyer panicked")?);
    }
    let left = db.get_int(STOCK)?.unwrap_or_default();
    println!("50 buyers, {sold} sold, {left} left");
    Ok(())
}
