//! Hashes. `HEXPIRE` and its family are in [`crate::member_expiry`].

mod counter;
mod expiring;
mod random;
mod read;
mod write;

use crate::prelude::Event;

const HSET: Event = Event::hash("hset");
