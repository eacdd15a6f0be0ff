//! Every pairing of Minium with a peer, under the commands of a table.

use minium_testkit::{Client, Program, Server};

use super::{Command, Pair};

/// A peer then crashes on a command that it cannot apply, where it would only say so.
pub const STRICT: &[&str] = &["--propagation-error-behavior", "panic"];

pub struct Replicas {
    /// Those of the pair's Minium and Redis, and then those of `primaries`.
    replicas: [Server; 4],
    /// For the pairings with Valkey. They refuse some commands, so their replies are not compared.
    primaries: [Server; 2],
    clients: [Client; 2],
}

impl Replicas {
    pub fn attach(pair: &Pair) -> Self {
        let primaries = [Server::start(), Server::of(Program::Valkey, &[])];
        let replicas = [
            Server::of(Program::Redis, STRICT),
            Server::start(),
            Server::of(Program::Valkey, STRICT),
            Server::start(),
        ];
        for (replica, primary) in replicas.iter().zip(pair.servers().iter().chain(&primaries)) {
            replica.follow(primary);
        }
        Self {
            clients: primaries.each_ref().map(Server::client),
            replicas,
            primaries,
        }
    }

    /// Gives the other primaries a command that the pair has had.
    pub fn send(&mut self, command: &Command) {
        for client in &mut self.clients {
            client.call_args(command);
        }
    }

    pub fn compare(&self, pair: &Pair) {
        let primaries = pair.servers().iter().chain(&self.primaries);
        for (replica, primary) in self.replicas.iter().zip(primaries) {
            replica.assert_copy_of(primary);
        }
    }
}
