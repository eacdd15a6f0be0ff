//! Where the examples find their server.

use redis::{Client, Connection, RedisResult};

/// Connects to `$REDIS_URL`, or else to database 15 on this machine, away from your own keys.
pub fn connect() -> RedisResult<Connection> {
    let url = std::env::var("REDIS_URL").unwrap_or_else(|_| "redis://127.0.0.1/15".into());
    Client::open(url)?.get_connection()
}
