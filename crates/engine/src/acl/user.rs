//! A user: passwords, and the selectors that say what it may do.

use std::sync::Arc;

use minium_keyspace::KeyPermit;
use minium_resp::Argv;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use super::selector::{Denial, Rights, Selector, single_word};
use super::{DEFAULT_USER, DefaultChannels};
use crate::pubsub::Topic;
use crate::table::{Command, TABLE};

const BAD_HASH: &str = "The password hash must be exactly 64 characters and contain only lowercase \
    hexadecimal characters";

#[derive(Debug, thiserror::Error)]
pub(super) enum BadRule {
    #[error("Unmatched parenthesis in acl selector starting at '{0}'.")]
    Unclosed(String),
    #[error("Error in ACL SETUSER modifier '{0}': {1}")]
    Invalid(String, &'static str),
}

impl BadRule {
    /// For the log. Any rule that is not plainly a permission may be a password.
    pub(super) fn without_secrets(self) -> Self {
        match self {
            Self::Invalid(rule, reason)
                if !rule.starts_with(['+', '-', '~', '%', '&', '('])
                    || rule.contains(['>', '<']) =>
            {
                Self::Invalid("(redacted)".into(), reason)
            }
            plain => plain,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct User {
    pub(super) name: Arc<str>,
    pub(super) enabled: bool,
    pub(super) needs_no_password: bool,
    /// Kept for files that move between servers. Minium checks every payload.
    sanitizes_payloads: bool,
    /// SHA-256, in hexadecimal.
    pub(super) password_hashes: Vec<String>,
    /// The first is the user's own; the rest were given in parentheses.
    pub(super) selectors: Vec<Selector>,
}

impl User {
    /// A user that can do nothing yet.
    pub(super) fn new(name: &str, channels: DefaultChannels) -> Self {
        Self {
            name: name.into(),
            enabled: false,
            needs_no_password: false,
            sanitizes_payloads: true,
            password_hashes: Vec::new(),
            selectors: vec![Selector::new(channels)],
        }
    }

    pub(super) fn default_user(password: &str) -> Self {
        let mut user = Self::new(DEFAULT_USER, DefaultChannels::All);
        user.apply_all(["on", "~*", "+@all"], DefaultChannels::All)
            .expect("valid rules");
        user.require_password(password);
        user
    }

    pub(super) fn valid_name(name: &[u8]) -> Result<&str, &'static str> {
        let name =
            single_word(name).map_err(|_| "Usernames can't contain spaces or null characters")?;
        str::from_utf8(name).map_err(|_| "Usernames must be UTF-8")
    }

    /// Makes `password` the only one. An empty one lets anyone in.
    pub(super) fn require_password(&mut self, password: &str) {
        self.needs_no_password = password.is_empty();
        self.password_hashes =
            Vec::from_iter((!password.is_empty()).then(|| hash(password.as_bytes())));
    }

    /// Applies rules in order. A selector in parentheses may span several words.
    pub(super) fn apply_all(
        &mut self,
        words: impl IntoIterator<Item: AsRef<[u8]>>,
        channels: DefaultChannels,
    ) -> Result<(), BadRule> {
        let mut words = words.into_iter();
        while let Some(first) = words.next() {
            let mut rule = first.as_ref().to_vec();
            while rule.starts_with(b"(") && !rule.ends_with(b")") {
                let Some(word) = words.next() else {
                    let start = String::from_utf8_lossy(first.as_ref());
                    return Err(BadRule::Unclosed(start.into()));
                };
                rule.push(b' ');
                rule.extend_from_slice(word.as_ref());
            }
            self.apply(&rule, channels).map_err(|reason| {
                BadRule::Invalid(String::from_utf8_lossy(&rule).into(), reason)
            })?;
        }
        Ok(())
    }

    fn apply(&mut self, rule: &[u8], channels: DefaultChannels) -> Result<(), &'static str> {
        match (rule.to_ascii_lowercase().as_slice(), rule) {
            (b"", _) => {}
            (b"on", _) => self.enabled = true,
            (b"off", _) => self.enabled = false,
            (b"sanitize-payload", _) => self.sanitizes_payloads = true,
            (b"skip-sanitize-payload", _) => self.sanitizes_payloads = false,
            (b"nopass", _) => self.require_password(""),
            (b"resetpass", _) => {
                (self.needs_no_password, self.password_hashes) = (false, Vec::new())
            }
            (b"clearselectors", _) => self.selectors.truncate(1),
            (b"reset", _) => *self = Self::new(&self.name, channels),
            (_, [b'>', password @ ..]) => self.add_password(hash(password)),
            (_, [b'#', hash @ ..]) => self.add_password(valid_hash(hash)?),
            (_, [b'<', password @ ..]) => self.remove_password(&hash(password))?,
            (_, [b'!', hash @ ..]) => self.remove_password(&valid_hash(hash)?)?,
            (_, [b'(', rules @ .., b')']) => {
                let mut selector = Selector::new(channels);
                let mut rules = rules
                    .split(u8::is_ascii_whitespace)
                    .filter(|rule| !rule.is_empty());
                rules.try_for_each(|rule| selector.apply(rule))?;
                self.selectors.push(selector);
            }
            _ => self.selectors[0].apply(rule)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: String) {
        self.needs_no_password = false;
        if !self.password_hashes.contains(&hash) {
            self.password_hashes.push(hash);
        }
    }

    fn remove_password(&mut self, hash: &str) -> Result<(), &'static str> {
        let place = self.password_hashes.iter().position(|known| known == hash);
        self.password_hashes.remove(
            place.ok_or("The password you are trying to remove from the user does not exist")?,
        );
        Ok(())
    }

    pub(super) fn accepts(&self, password: &[u8]) -> bool {
        let given = hash(password);
        let is_given = |known: &String| known.as_bytes().ct_eq(given.as_bytes()).into();
        self.enabled && (self.needs_no_password || self.password_hashes.iter().any(is_given))
    }

    pub(super) fn may_do_anything(&self) -> bool {
        self.selectors.iter().any(Selector::allows_anything)
    }

    pub(super) fn may_run(&self, command: &str) -> bool {
        self.selectors_for(command).next().is_some()
    }

    pub(super) fn may_read(&self, key: &[u8]) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector.allows_key(Rights::READ, key))
    }

    pub(super) fn may_subscribe(&self, topic: Topic, name: &[u8]) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector.allows_channel(topic, name))
    }

    pub(super) fn check<'a>(&self, command: &Command, argv: Argv<'a>) -> Result<(), Denial<'a>> {
        let mut furthest = Denial::Command(command.spec.name);
        for selector in &self.selectors {
            match selector.check(command, argv) {
                Ok(()) => return Ok(()),
                Err(denial) if denial.progress() > furthest.progress() => furthest = denial,
                Err(_) => {}
            }
        }
        Err(furthest)
    }

    pub(super) fn flags(&self) -> Vec<&'static str> {
        let mut flags = vec![if self.enabled { "on" } else { "off" }];
        flags.extend(self.needs_no_password.then_some("nopass"));
        flags.push(if self.sanitizes_payloads {
            "sanitize-payload"
        } else {
            "skip-sanitize-payload"
        });
        flags
    }

    /// The user as a line of an ACL file.
    pub(super) fn line(&self) -> Vec<u8> {
        let mut words = vec![format!("user {} {}", self.name, self.flags().join(" ")).into_bytes()];
        words.extend(
            self.password_hashes
                .iter()
                .map(|hash| format!("#{hash}").into_bytes()),
        );
        words.push(self.selectors[0].rules());
        words.extend(
            self.selectors[1..]
                .iter()
                .map(|selector| [b"(", &*selector.rules(), b")"].concat()),
        );
        words.join(&b' ')
    }

    fn selectors_for(&self, command: &str) -> impl Iterator<Item = &Selector> {
        let command = TABLE.by_full_name(command.as_bytes());
        self.selectors
            .iter()
            .filter(move |selector| command.is_some_and(|command| selector.allows_command(command)))
    }
}

impl KeyPermit for User {
    fn may_read_any(&self, command: &str) -> bool {
        self.selectors_for(command)
            .any(|selector| selector.allows_every_key(Rights::READ))
    }

    fn may_read(&self, command: &str, key: &[u8]) -> bool {
        self.selectors_for(command)
            .any(|selector| selector.allows_key(Rights::READ, key))
    }

    fn may_write(&self, command: &str, key: &[u8]) -> bool {
        self.selectors_for(command)
            .any(|selector| selector.allows_key(Rights::WRITE, key))
    }
}

pub(super) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn hash(password: &[u8]) -> String {
    hexadecimal(digest(&SHA256, password).as_ref())
}

fn valid_hash(hash: &[u8]) -> Result<String, &'static str> {
    let valid = hash.len() == 64
        && hash
            .iter()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    valid
        .then(|| String::from_utf8_lossy(hash).into_owned())
        .ok_or(BAD_HASH)
}
