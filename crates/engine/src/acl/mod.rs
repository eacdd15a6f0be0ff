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
use crate::client::{Client, Handle};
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
        let users = file::declared_users(settings)?;
        let (password, default_user) = (settings.requirepass.as_bytes(), &users[DEFAULT_USER]);
        if !password.is_empty()
            && (default_user.needs_no_password || !default_user.accepts(password))
        {
            tracing::warn!("requirepass is overridden by the ACL rules of the default user");
        } else if default_user.enabled
            && default_user.needs_no_password
            && !settings.aclfile.as_os_str().is_empty()
        {
            tracing::warn!("The ACL file leaves the default user on, with no password");
        }
        *self.users.lock() = users;
        Ok(())
    }

    fn user(&self, name: &str) -> Option<Arc<User>> {
        self.users.lock().get(name).cloned()
    }

    /// `None` for the server's own clients, and for a user that has just been deleted.
    fn user_of(&self, handle: &Handle) -> Option<Arc<User>> {
        let name = handle.profile.lock().user.clone()?;
        self.user(&name)
    }

    /// Leaves the keys that the client may read, and so may hear of.
    pub(crate) fn retain_readable(&self, handle: &Handle, keys: &mut Vec<&[u8]>) {
        let user = self.user_of(handle);
        keys.retain(|key| user.as_ref().is_some_and(|user| user.may_read(key)));
    }

    pub(crate) fn has_user(&self, name: &str) -> bool {
        self.users.lock().contains_key(name)
    }

    /// Whether anyone who connects is let in.
    pub(crate) fn is_open(&self) -> bool {
        self.user(DEFAULT_USER)
            .is_some_and(|user| user.enabled && user.needs_no_password)
    }

    /// The users that a configuration file has to declare, if so far it amounts to `file`.
    pub(crate) fn configuration_lines(&self, file: &Settings) -> Vec<Vec<u8>> {
        let implied = file::declared_users(file).map_or(Vec::new(), |users| lines_of(&users));
        let mut lines = self.lines();
        lines.retain(|line| file.aclfile.as_os_str().is_empty() && !implied.contains(line));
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

    /// Fails if a server that starts from `file` would have other users. An ACL file is
    /// `ACL SAVE`'s concern.
    pub(crate) fn check_restored_by(&self, file: &Settings) -> Result<(), String> {
        if file.aclfile.as_os_str().is_empty()
            && lines_of(&file::declared_users(file)?) != self.lines()
        {
            return Err("an included file declares a user that has been deleted".into());
        }
        Ok(())
    }

    /// Each user as a line of an ACL file.
    pub(crate) fn lines(&self) -> Vec<Vec<u8>> {
        lines_of(&self.users.lock())
    }
}

fn lines_of(users: &Users) -> Vec<Vec<u8>> {
    users.values().map(|user| user.line()).collect()
}

impl Call<'_, '_> {
    /// Changes the users. Clients that lose their user, or what they listen to, are dropped.
    fn edit_users<R>(&mut self, edit: impl FnOnce(&mut Users) -> R) -> R {
        let server = self.server();
        let result = edit(&mut server.acl.users.lock());
        self.executor.change_mode();

        let mut dropped = server.clients.all();
        dropped.retain(|handle| {
            let name = handle.profile.lock().user.clone();
            name.is_some_and(|name| !server.acl.has_user(&name))
        });
        dropped.extend(server.pubsub.subscribers_where(|handle, topic, name| {
            let user = server.acl.user_of(handle);
            user.is_some_and(|user| !user.may_subscribe(topic, name))
        }));
        dropped.extend(server.insight.monitors.all().into_iter().filter(|handle| {
            let user = server.acl.user_of(handle);
            user.is_some_and(|user| !user.may_run("monitor"))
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
    /// Brings the client's rights up to date for its next command.
    #[inline]
    pub(crate) fn follow_login(&mut self, client: &mut Client) {
        if client.login.generation != self.generation {
            client.refresh_login(self.server);
        }
        if client.login.is_restricted || self.txn.permit.is_some() {
            self.txn.permit = client.login.key_permit();
        }
    }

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
        client.publish_status();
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
        handle: &Handle,
        command: &Command,
        argv: Argv,
    ) -> Result {
        let Some(user) = self.server.acl.user_of(handle) else {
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
