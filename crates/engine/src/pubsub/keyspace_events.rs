//! Keyspace notifications: which are wanted, and their channels.

use minium_keyspace::{Event, EventClass, OwnedKey};

use super::{Message, Topic};
use crate::settings::SettingValue;

/// The classes that `A` stands for come first.
const LETTERS: [(char, EventClass); 11] = [
    ('g', EventClass::GENERIC),
    ('$', EventClass::STRING),
    ('l', EventClass::LIST),
    ('s', EventClass::SET),
    ('h', EventClass::HASH),
    ('z', EventClass::SORTED_SET),
    ('x', EventClass::EXPIRED),
    ('e', EventClass::EVICTED),
    ('t', EventClass::STREAM),
    ('n', EventClass::NEW),
    ('m', EventClass::MISS),
];
const ALL: EventClass = EventClass::all().difference(EventClass::NEW.union(EventClass::MISS));

/// The value of `notify-keyspace-events`.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyspaceEvents {
    pub(crate) classes: EventClass,
    by_key: bool,
    by_event: bool,
}

impl KeyspaceEvents {
    pub(crate) fn has_audience(self) -> bool {
        self.by_key || self.by_event
    }

    pub(crate) fn messages(self, event: Event, key: &OwnedKey) -> impl Iterator<Item = Message> {
        let message = |kind: &str, subject: &[u8], payload: &[u8]| Message {
            topic: Topic::Channel,
            channel: [format!("__{kind}@{}__:", key.db).as_bytes(), subject].concat(),
            payload: payload.to_vec(),
        };
        let (key, event) = (key.key().bytes(), event.name.as_bytes());
        let by_key = self.by_key.then(|| message("keyspace", key, event));
        by_key
            .into_iter()
            .chain(self.by_event.then(|| message("keyevent", event, key)))
    }
}

impl SettingValue for KeyspaceEvents {
    fn parse(text: &str) -> Result<Self, String> {
        let mut events = Self::default();
        for letter in text.chars() {
            match (letter, LETTERS.iter().find(|(known, _)| *known == letter)) {
                (_, Some((_, class))) => events.classes |= *class,
                ('A', _) => events.classes |= ALL,
                ('K', _) => events.by_key = true,
                ('E', _) => events.by_event = true,
                _ => return Err("Invalid event class character. Use 'Ag$lshzxeKEtmn'.".into()),
            }
        }
        Ok(events)
    }

    fn render(&self) -> String {
        let all = self.classes.contains(ALL);
        let shown = if all {
            self.classes - ALL
        } else {
            self.classes
        } - EventClass::MISS;
        let classes = LETTERS.map(|(letter, class)| (letter, shown.contains(class)));
        let last = [
            ('K', self.by_key),
            ('E', self.by_event),
            ('m', self.classes.contains(EventClass::MISS)),
        ];
        let letters = [('A', all)].into_iter().chain(classes).chain(last);
        letters
            .filter_map(|(letter, set)| set.then_some(letter))
            .collect()
    }
}
