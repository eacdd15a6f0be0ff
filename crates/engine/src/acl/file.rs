//! Users as the settings and the ACL file declare them.

use std::sync::Arc;

use super::user::hash;
use super::{DEFAULT_USER, DefaultChannels, User, Users};
use crate::settings::{SettingValue, Settings, read_text};

/// The value of `user`: each use of the setting declares one more.
#[derive(Clone, Debug, Default)]
pub struct UserRules(Vec<String>);

impl SettingValue for UserRules {
    fn parse(text: &str) -> Result<Self, String> {
        Self::default().amended(text)
    }

    /// A quoted password may hold spaces, which would otherwise end its rule.
    fn text_of(words: &[String]) -> Result<String, String> {
        let rule = |word: &String| match word.strip_prefix('>') {
            Some(password) => format!("#{}", hash(password.as_bytes())),
            None => word.clone(),
        };
        Ok(words.iter().map(rule).collect::<Vec<_>>().join(" "))
    }

    fn amended(&self, text: &str) -> Result<Self, String> {
        // Checked now, while the error can still name its line.
        for rules in text.lines() {
            check_line(format!("user {rules}").as_bytes())?;
        }
        Ok(Self(
            self.0
                .iter()
                .cloned()
                .chain(text.lines().map(Into::into))
                .collect(),
        ))
    }

    /// The rules may hold passwords, and `ACL LIST` shows the users as they are now.
    fn render(&self) -> String {
        String::new()
    }
}

pub(super) fn declared_users(settings: &Settings) -> Result<Users, String> {
    let mut users = Users::new();
    let channels = settings.acl_pubsub_default;
    for rules in &settings.user.0 {
        declare(&mut users, format!("user {rules}").as_bytes(), channels)?;
    }
    if let Some(path) = settings.locate(&settings.aclfile) {
        if !users.is_empty() {
            return Err("declare users either with `user` or in `aclfile`, not in both".into());
        }
        let text = read_text(&path)
            .map_err(|error| format!("cannot read the ACL file {}: {error}", path.display()))?;
        for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
            declare(&mut users, line, channels)
                .map_err(|reason| format!("{}:{number}: {reason}", path.display()))?;
        }
    }
    users
        .entry(DEFAULT_USER.into())
        .or_insert_with(|| Arc::new(User::default_user(&settings.requirepass)));
    Ok(users)
}

/// Whether a line of an ACL file would load.
pub(super) fn check_line(line: &[u8]) -> Result<(), String> {
    declare(&mut Users::new(), line, DefaultChannels::None)
}

fn declare(users: &mut Users, line: &[u8], channels: DefaultChannels) -> Result<(), String> {
    let mut words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let name = match (words.next(), words.next()) {
        (None | Some([b'#', ..]), _) => return Ok(()),
        (Some(b"user"), Some(name)) => User::valid_name(name)?,
        _ => return Err("the line should start with user keyword followed by the username".into()),
    };
    let mut user = User::new(name, channels);
    user.apply_all(words, channels)
        .map_err(|error| error.without_secrets().to_string())?;
    match users.insert(name.into(), Arc::new(user)) {
        Some(_) => Err(format!("Duplicate user '{name}' found")),
        None => Ok(()),
    }
}
