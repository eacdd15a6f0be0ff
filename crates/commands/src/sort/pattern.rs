//! The patterns of `BY` and `GET`, which lead from an element to a value under another key.

use minium_collections::{Bytes, Hash};

use crate::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    /// `#`
    Element,
    /// `prefix*suffix` names a string, and `prefix*suffix->field` a field of a hash.
    Key {
        prefix: &'a [u8],
        suffix: &'a [u8],
        field: Option<&'a [u8]>,
    },
    /// Anything without a `*`, which leads nowhere.
    Constant,
}

impl<'a> Pattern<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        let Some(star) = text.iter().position(|&byte| byte == b'*') else {
            return if text == b"#" {
                Self::Element
            } else {
                Self::Constant
            };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        let (suffix, field) = match rest.windows(2).position(|pair| pair == b"->") {
            Some(arrow) if arrow + 2 < rest.len() => (&rest[..arrow], Some(&rest[arrow + 2..])),
            _ => (rest, None),
        };
        Self::Key {
            prefix,
            suffix,
            field,
        }
    }

    /// The value for `element`. A key of the wrong type has none. `name` is scratch space.
    pub(super) fn look_up<'t>(
        self,
        txn: &'t mut Txn,
        element: &'t [u8],
        name: &mut Vec<u8>,
    ) -> Option<Bytes<'t>> {
        let (prefix, suffix, field) = match self {
            Self::Element => return Some(Bytes::Stored(element)),
            Self::Constant => return None,
            Self::Key {
                prefix,
                suffix,
                field,
            } => (prefix, suffix, field),
        };
        name.clear();
        for part in [prefix, element, suffix] {
            name.extend_from_slice(part);
        }
        let entry = txn.get(Key::new(name))?;
        match field {
            Some(field) => entry.view::<Hash>()?.get(field).map(Bytes::Stored),
            None => entry.text(),
        }
    }
}
