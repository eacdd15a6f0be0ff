//! A verification code that lives for 30 seconds and can be tried once.

mod server;

use redis::{Connection, ExistenceCheck, RedisResult, SetExpiry, SetOptions, TypedCommands};

/// False while the phone's previous code is still alive.
fn issue(db: &mut Connection, phone: &str, code: &str) -> RedisResult<bool> {
    let options = SetOptions::default()
        .conditional_set(ExistenceCheck::NX)
        .with_expiration(SetExpiry::EX(30));
    Ok(db
        .set_options(format!("code:{phone}"), code, options)?
        .is_some())
}

fn verify(db: &mut Connection, phone: &str, code: &str) -> RedisResult<bool> {
    Ok(db.get_del(format!("code:{phone}"))?.as_deref() == Some(code))
}

fn main() -> RedisResult<()> {
    let db = &mut server::connect()?;
    println!("issued: {}", issue(db, "555-0100", "402917")?);
    println!("issued again: {}", issue(db, "555-0100", "118273")?);
    println!("seconds left: {}", db.ttl("code:555-0100")?.raw());
    println!("accepted: {}", verify(db, "555-0100", "402917")?);
    println!("accepted again: {}", verify(db, "555-0100", "402917")?);
    Ok(())
}
