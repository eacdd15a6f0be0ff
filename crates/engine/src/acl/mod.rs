//! Access control: users, logging in, and the one check that every command passes.

mod commands;
mod file;
mod log;
mod login;
mod selector;
mod user;

use std::collections::BTreeMap;
use std::sync::Arc;

use minium_commands::Flags;
use minium_commands::prelude::*;
use minium_resp::Argv;
use parking_lot::Mutex;

pub use self::file::UserRules;
pub(crate) use self::log::Context;
pub(crate) use self::login::Login;
use self::selector::Denial;
use self::user::User;
use crate::Server;
use crate::client::Client;
use crate::executor::{Call, Executor};
use crate::settings::{Settings, choices};
use crate::table::Command;

const DEFAULT_USER: &str = "default";

/// The channels that a new user may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultChannels {
    All,
    None,
}

choices!(DefaultChannels { "allchannels" => All, "resetchannels" => None });

type Users = BTreeMap<Arc<str>, Arc<User>>;

#[derive(Default)]
pub(crate) struct Acl {
    users: Mutex<Users>,
    pub(crate) log: log::Log,
}

impl Acl {
    /// Creates the users that the settings and the ACL file declare.
    pub(crate) fn load(&self, settings: &Settings) -> Result<(), String> {
        *self.users.lock() = file::declared_users(settings)?;
        Ok(())
    }

    fn user(&self, name: &str) -> Option<Arc<User>> {
        self.users.lock().get(name).cloned()
    }

    pub(crate) fn has_user(&self, name: &str) -> bool {
        self.users.lock().contains_key(name)
    }

    /// Whether anyone who connects is let in.
    pub(crate) fn is_open(&self) -> bool {
        self.user(DEFAULT_USER)
            .is_some_and(|user| user.enabled && user.needs_no_password)
    }

    /// The users that a configuration file has to declare.
    pub(crate) fn configuration_lines(&self, settings: &Settings) -> Vec<Vec<u8>> {
        let implied = User::default_user(&settings.requirepass).line();
        let mut lines = self.lines();
        lines.retain(|line| settings.aclfile.as_os_str().is_empty() && *line != implied);
        // The file's own quoting must not touch a pattern.
        let word = |word: &[u8]| match word
            .iter()
            .all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(byte))
        {
            true => word.to_vec(),
            false => minium_text::quoted(word).into_bytes(),
        };
        lines
            .iter()
            .map(|line| {
                line.split(|&byte| byte == b' ')
                    .map(word)
                    .collect::<Vec<_>>()
                    .join(&b' ')
            })
            .collect()
    }

    /// Each user as a line of an ACL file.
    pub(crate) fn lines(&self) -> Vec<Vec<u8>> {
        self.users.lock().values().map(|user| user.line()).collect()
    }
}

impl Call<'_, '_> {
    /// Changes the users. Clients that lose their user, or a channel they listen to, are dropped.
    fn edit_users<R>(&mut self, edit: impl FnOnce(&mut Users) -> R) -> R {
        let server = self.server();
        let result = edit(&mut server.acl.users.lock());
        self.executor.change_mode();

        let user_of = |handle: &crate::client::Handle| {
            let name = handle.profile.lock().user.clone();
            name.map(|name| server.acl.user(&name))
        };
        let mut dropped = server.clients.all();
        dropped.retain(|handle| matches!(user_of(handle), Some(None)));
        dropped.extend(server.pubsub.subscribers_where(|handle, topic, name| {
            user_of(handle)
                .flatten()
                .is_some_and(|user| !user.may_subscribe(topic, name))
        }));
        dropped.iter().for_each(|handle| self.disconnect(handle));
        result
    }
}

/// Applies `requirepass`.
pub(crate) fn set_default_password(call: &mut Call, settings: &Settings) -> Result<(), String> {
    call.edit_users(|users| {
        let user = users
            .get_mut(DEFAULT_USER)
            .expect("the default user always exists");
        Arc::make_mut(user).require_password(&settings.requirepass);
    });
    Ok(())
}

impl Executor<'_> {
    /// Refuses what a restricted client may not do, and records that it tried.
    pub(crate) fn authorize(&self, client: &Client, command: &Command, argv: Argv) -> Result {
        if !client.login.is_complete && !command.has(Flags::NO_AUTH) {
            return Err(Error::Fixed("NOAUTH Authentication required."));
        }
        let Some((user, denial)) = client.login.denial(command, argv) else {
            return Ok(());
        };
        let context = match (self.script, &client.queue) {
            (Some(_), _) => Context::Script,
            (None, Some(_)) => Context::Multi,
            (None, None) => Context::TopLevel,
        };
        client.publish_status();
        self.record_denial(&client.handle, user, &denial, context);
        Err(match context {
            Context::Script => {
                Error::concat(&[b"ERR ACL failure in script: ", &denial.explain(user, false)])
            }
            _ => Error::concat(&[b"NOPERM ", &denial.explain(user, false)]),
        })
    }

    /// The same for a queued command, whose user's rules may have changed since it was queued.
    pub(crate) fn authorize_queued(
        &self,
        client: &Client,
        command: &Command,
        argv: Argv,
    ) -> Result {
        let Some((user, denial)) = client.login.denial(command, argv) else {
            return Ok(());
        };
        self.record_denial(&client.handle, user, &denial, Context::Multi);
        Err(Error::concat(&[
            b"NOPERM ACLs rules changed between the moment the transaction was accumulated and \
              the EXEC call. This command is no longer allowed for the following reason: ",
            match denial {
                Denial::Command(_) => b"no permission to execute the command or subcommand",
                Denial::Key(_) => b"no permission to touch the specified keys",
                Denial::Channel(_) => {
                    b"no permission to access one of the channels used as arguments"
                }
            },
        ]))
    }

    /// The same for a blocked command that is about to be served.
    pub(crate) fn authorize_waiter(
        &self,
        handle: &crate::client::Handle,
        command: &Command,
        argv: Argv,
    ) -> Result {
        let name = handle.profile.lock().user.clone();
        let Some(user) = name.and_then(|name| self.server.acl.user(&name)) else {
            return Ok(());
        };
        user.check(command, argv).map_err(|denial| {
            self.record_denial(handle, &user, &denial, Context::TopLevel);
            Error::concat(&[b"NOPERM ", &denial.explain(&user, false)])
        })
    }
}

impl Server {
    /// Whether protected mode turns away a client that is not on this machine.
    pub(crate) fn is_protected(&self) -> bool {
        let default_user = self.acl.user(DEFAULT_USER);
        self.settings.current().protected_mode
            && default_user.is_some_and(|user| user.needs_no_password)
    }
}
