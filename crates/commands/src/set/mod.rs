//! Sets. Deadlines on their members are in [`crate::member_expiry`].

mod algebra;
mod random;
mod read;
mod write;

use minium_collections::set::Member;

use crate::prelude::*;

pub(crate) const SADD: Event = Event::set("sadd");

#[inline]
fn reply_with_members<'a>(reply: &mut Reply, members: impl IntoIterator<Item = Member<'a>>) {
    for member in members {
        match member {
            Member::Text(text) => reply.bulk(text),
            integer => reply.bulk(integer.bytes()),
        }
    }
}
