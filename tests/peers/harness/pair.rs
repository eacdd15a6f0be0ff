//! Minium and Redis side by side.

use std::collections::VecDeque;

use minium_testkit::{Client, Program, Server, Value, show, show_bytes};

use super::DATABASES;
use super::rule::{is_near, sorted};

const COMMANDS_SHOWN: usize = 12;
const CHARACTERS_SHOWN: usize = 600;

pub struct Pair {
    pub minium: Client,
    pub redis: Client,
    /// Whether commands go through a script that declares no keys.
    pub is_scripted: bool,
    servers: [Server; 2],
    seed: u64,
    latest_commands: VecDeque<String>,
}

impl Pair {
    /// Starts two empty servers. Odd seeds speak RESP3.
    pub fn start(seed: u64) -> Self {
        let servers = [Server::start(), Server::of(Program::Redis, &[])];
        let [minium, redis] = connect(&servers, seed);
        Self {
            minium,
            redis,
            is_scripted: false,
            servers,
            seed,
            latest_commands: VecDeque::new(),
        }
    }

    pub fn minium_server(&mut self) -> &mut Server {
        &mut self.servers[0]
    }

    /// Minium and Redis.
    pub fn servers(&self) -> &[Server; 2] {
        &self.servers
    }

    /// Minium's reply and Redis's.
    pub fn both(&mut self, command: &[impl AsRef<[u8]>]) -> (Value, Value) {
        let script = ["EVAL", "return redis.pcall(unpack(ARGV))", "0"].map(str::as_bytes);
        let lead = script.into_iter().filter(|_| self.is_scripted);
        let command: &Vec<_> = &lead.chain(command.iter().map(AsRef::as_ref)).collect();
        self.note(command);
        self.minium.send_args(command);
        self.redis.send_args(command);
        match self.minium.try_read() {
            Ok(reply) => (reply, self.redis.read()),
            Err(error) => self.fail(&format!("no reply: {error}")),
        }
    }

    /// Asserts that both reply with the same bytes, and returns the reply.
    pub fn same(&mut self, command: &[impl AsRef<[u8]>]) -> Value {
        let (minium, redis) = self.both(command);
        self.assert_same(&minium, &redis);
        redis
    }

    /// [`same`](Self::same) for each line of plain words.
    pub fn script(&mut self, lines: &str) {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            self.same(&line.split_whitespace().collect::<Vec<_>>());
        }
    }

    pub fn same_in_any_order(&mut self, command: &[impl AsRef<[u8]>], width: usize) -> Value {
        let (minium, redis) = self.both(command);
        let (minium, redis) = (sorted(minium, width), sorted(redis, width));
        self.assert_same(&minium, &redis);
        redis
    }

    pub fn same_time(&mut self, command: &[impl AsRef<[u8]>], units_per_second: u64) {
        let (minium, redis) = self.both(command);
        let is_near = is_near(&minium, &redis, units_per_second);
        self.assert(is_near, "the times differ", &minium, &redis);
    }

    /// Remembers a command for the report of a failure.
    pub fn note(&mut self, command: &[impl AsRef<[u8]>]) {
        if self.latest_commands.len() == COMMANDS_SHOWN {
            self.latest_commands.pop_front();
        }
        let words = command.iter().take(CHARACTERS_SHOWN / 8);
        let words: Vec<_> = words.map(|word| show_bytes(word.as_ref())).collect();
        self.latest_commands.push_back(shorten(words.join(" ")));
    }

    pub fn assert_same(&self, minium: &Value, redis: &Value) {
        self.assert(minium == redis, "the replies differ", minium, redis);
    }

    pub fn assert(&self, holds: bool, problem: &str, minium: &Value, redis: &Value) {
        if holds {
            return;
        }
        let mut replies = [show(minium), show(redis)];
        if replies[0] == replies[1] {
            replies = [format!("{minium:?}"), format!("{redis:?}")];
        }
        let alike = replies[0]
            .chars()
            .zip(replies[1].chars())
            .take_while(|(a, b)| a == b);
        let skipped = alike.count().saturating_sub(CHARACTERS_SHOWN / 2);
        let [minium, redis] = replies.map(|reply| shorten(reply.chars().skip(skipped).collect()));
        self.fail(&format!("{problem}\nMinium: {minium}\n Redis: {redis}"));
    }

    fn fail(&self, problem: &str) -> ! {
        let commands = Vec::from(self.latest_commands.clone()).join("\n> ");
        panic!("with SEED={}, after\n> {commands}\n{problem}", self.seed);
    }

    /// Compares every key's type, content and deadline, over connections of their own.
    pub fn compare_data(&mut self) {
        let [minium, redis] = connect(&self.servers, self.seed);
        let minium = std::mem::replace(&mut self.minium, minium);
        let redis = std::mem::replace(&mut self.redis, redis);
        for database in 0..DATABASES {
            self.script(&format!("SELECT {database}"));
            let keys = self.same_in_any_order(&["KEYS", "*"], 1);
            for key in keys.as_slice().expect("a list of keys") {
                self.compare_key(key.as_bytes().expect("a key"));
            }
        }
        (self.minium, self.redis) = (minium, redis);
    }

    fn compare_key(&mut self, key: &[u8]) {
        let command = |name: &'static str, rest: &'static str| {
            let mut command = vec![name.as_bytes(), key];
            command.extend(rest.split_whitespace().map(str::as_bytes));
            command
        };
        self.same_time(&command("PEXPIRETIME", ""), 1000);
        match show(&self.same(&command("TYPE", ""))).as_str() {
            "list" => self.same(&command("LRANGE", "0 -1")),
            "hash" => self.same_in_any_order(&command("HGETALL", ""), 2),
            "set" => self.same_in_any_order(&command("SMEMBERS", ""), 1),
            "zset" => self.same(&command("ZRANGE", "0 -1 WITHSCORES")),
            "stream" => self.same(&command("XRANGE", "- +")),
            _ => self.same(&command("GET", "")),
        };
    }
}

fn connect(servers: &[Server; 2], seed: u64) -> [Client; 2] {
    let clients = servers.each_ref().map(Server::client);
    if seed % 2 == 1 {
        clients.map(Client::resp3)
    } else {
        clients
    }
}

fn shorten(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(CHARACTERS_SHOWN) {
        text.replace_range(end.., "...");
    }
    text
}
