//! Users as the settings and the ACL file declare them.

use std::sync::Arc;

use super::{DEFAULT_USER, User, Users};
use crate::settings::{SettingValue, Settings, read_text};

/// The value of `user`: each use of the setting declares one more.
#[derive(Clone, Debug, Default)]
pub struct UserRules(Vec<String>);

impl SettingValue for UserRules {
    fn parse(text: &str) -> Result<Self, String> {
        Self::default().amended(text)
    }

    fn amended(&self, text: &str) -> Result<Self, String> {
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
    let path = &settings.aclfile;
    if path.as_os_str().is_empty() {
        for rules in &settings.user.0 {
            declare(&mut users, format!("user {rules}").as_bytes(), settings)?;
        }
    } else if settings.user.0.is_empty() {
        let text = read_text(path)
            .map_err(|error| format!("cannot read the ACL file {}: {error}", path.display()))?;
        for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
            declare(&mut users, line, settings)
                .map_err(|reason| format!("{}:{number}: {reason}", path.display()))?;
        }
    } else {
        return Err("declare users either with `user` or in `aclfile`, not in both".into());
    }
    users
        .entry(DEFAULT_USER.into())
        .or_insert_with(|| Arc::new(User::default_user(&settings.requirepass)));
    Ok(users)
}

fn declare(users: &mut Users, line: &[u8], settings: &Settings) -> Result<(), String> {
    let mut words = line
        .split(u8::is_ascii_whitespace)
        .filter(|word| !word.is_empty());
    let name = match (words.next(), words.next()) {
        (None | Some([b'#', ..]), _) => return Ok(()),
        (Some(b"user"), Some(name)) => User::valid_name(name)?,
        _ => return Err("the line should start with user keyword followed by the username".into()),
    };
    let mut user = User::new(name, settings.acl_pubsub_default);
    user.apply_all(words, settings.acl_pubsub_default)?;
    match users.insert(name.into(), Arc::new(user)) {
        Some(_) => Err(format!("Duplicate user '{name}' found")),
        None => Ok(()),
    }
}
