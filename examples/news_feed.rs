//! Publish and subscribe: one pattern follows every news channel.

mod server;

use redis::{RedisResult, TypedCommands};

fn main() -> RedisResult<()> {
    let mut reader = server::connect()?;
    let mut feed = reader.as_pubsub();
    feed.psubscribe("news.*")?;

    let mut db = server::connect()?;
    db.publish("news.sport", "a late equaliser")?;
    db.publish("adverts", "nobody hears this")?;
    db.publish("news.weather", "rain by noon")?;

    for _ in 0..2 {
        let message = feed.get_message()?;
        let text: String = message.get_payload()?;
        println!("{}: {text}", message.get_channel_name());
    }
    Ok(())
}
