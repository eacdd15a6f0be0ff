//! Who a client is.

use std::sync::Arc;

use minium_commands::prelude::*;
use minium_keyspace::KeyPermit;
use minium_resp::Argv;

use super::selector::Denial;
use super::{DEFAULT_USER, User};
use crate::Server;
use crate::client::Client;
use crate::executor::Call;
use crate::table::Command;

pub(crate) struct Login {
    /// `None` for the server's own clients, which may do anything.
    pub(super) user: Option<Arc<User>>,
    /// False until the client has given a password that it needs.
    pub(crate) is_complete: bool,
    /// Whether any command could be refused.
    pub(crate) is_restricted: bool,
    /// The generation of the settings at which `user` was looked up.
    pub(crate) generation: u64,
}

impl Login {
    pub(crate) const INTERNAL: Self = Self {
        user: None,
        is_complete: true,
        is_restricted: false,
        generation: 0,
    };

    /// Why the user may not run the command.
    pub(super) fn denial<'a>(
        &self,
        command: &Command,
        argv: Argv<'a>,
    ) -> Option<(&User, Denial<'a>)> {
        let user = self.user.as_deref().filter(|_| self.is_restricted)?;
        Some((user, user.check(command, argv).err()?))
    }

    pub(crate) fn permits(&self, command: &Command, argv: Argv) -> bool {
        self.denial(command, argv).is_none()
    }

    /// What limits the keys that a command finds by itself.
    pub(crate) fn key_permit(&self) -> Option<Arc<dyn KeyPermit>> {
        Some(self.user.clone().filter(|_| self.is_restricted)?)
    }
}

impl Client {
    /// Becomes the default user, as a new connection does.
    pub(crate) fn log_out(&mut self, server: &Server) {
        self.become_user(server, DEFAULT_USER, false);
    }

    /// Catches up with changes to the user.
    #[cold]
    pub(crate) fn refresh_login(&mut self, server: &Server) {
        match self.login.user.clone() {
            Some(user) => self.become_user(server, &user.name, self.login.is_complete),
            None => self.login.generation = server.settings.generation(),
        }
    }

    fn become_user(&mut self, server: &Server, name: &str, proven: bool) {
        let generation = server.settings.generation();
        let user = server.acl.user(name).unwrap_or_else(|| {
            // It has just been deleted. The client must not pass for a later user of that name.
            self.quitting = true;
            Arc::new(User::new(name, super::DefaultChannels::None))
        });
        let is_complete = proven || server.acl.is_open();
        self.handle.profile.lock().user = Some(Arc::clone(&user.name));
        let is_restricted = !is_complete || !user.may_do_anything();
        self.login = Login {
            user: Some(user),
            is_complete,
            is_restricted,
            generation,
        };
    }
}

impl Call<'_, '_> {
    pub(crate) fn log_in(&mut self, command_name: &[u8], name: &[u8], password: &[u8]) -> Result {
        let server = self.server();
        let user = str::from_utf8(name)
            .ok()
            .and_then(|name| server.acl.user(name));
        let Some(user) = user.filter(|user| user.accepts(password)) else {
            self.client.publish_status();
            self.executor
                .record_failed_login(&self.client.handle, name, command_name);
            return Err(Error::Fixed(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        };
        self.client.become_user(server, &user.name, true);
        Ok(())
    }
}

/// Logs in.
#[command(connection, arity = -2, noscript, loading, stale, fast, no_auth, allow_busy,
    syntax = "[username] password")]
fn auth(call: &mut Call, args: &mut Args, reply: &mut Reply) -> Result {
    let name = match args.len() {
        1 if call
            .server()
            .acl
            .user(DEFAULT_USER)
            .is_some_and(|user| user.needs_no_password) =>
        {
            return Err(Error::Fixed(
                "ERR AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
        1 => DEFAULT_USER.as_bytes(),
        2 => args.parse()?,
        _ => return Err(Error::SYNTAX),
    };
    call.log_in(args.argv().get(0).unwrap_or_default(), name, args.parse()?)?;
    reply.ok();
    Ok(())
}
