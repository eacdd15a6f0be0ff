//! A blocking client that hides nothing of the protocol.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpStream};

use minium_resp::{Value, encode_command, split_arguments};

use crate::transcript::{matches, show};
use crate::wait::{PATIENCE, eventually};

/// One connection. Commands given as text are split like inline commands: `SET k "a b\xff"`.
pub struct Client {
    reader: BufReader<TcpStream>,
}

impl Client {
    /// Connects to a port on loopback.
    pub fn connect(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let reader = BufReader::new(stream);
        Ok(Self { reader })
    }

    /// Switches to RESP3.
    #[track_caller]
    pub fn resp3(mut self) -> Self {
        self.check("HELLO 3", "{...}");
        self
    }

    pub fn stream(&self) -> &TcpStream {
        self.reader.get_ref()
    }

    #[track_caller]
    pub fn call(&mut self, command: impl AsRef<str>) -> Value {
        self.send(command);
        self.read()
    }

    /// Calls a command whose arguments are already split, and may be binary.
    #[track_caller]
    pub fn call_args(&mut self, arguments: &[impl AsRef<[u8]>]) -> Value {
        self.send_args(arguments);
        self.read()
    }

    /// Calls a command on a server that may go away.
    pub fn try_call(&mut self, command: impl AsRef<str>) -> io::Result<Value> {
        self.stream().write_all(&encode([command]))?;
        self.try_read()
    }

    /// Sends all the commands in one write, then reads their replies.
    #[track_caller]
    pub fn pipeline(&mut self, commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value> {
        let commands: Vec<_> = commands.into_iter().collect();
        self.send_raw(encode(&commands));
        commands.iter().map(|_| self.read()).collect()
    }

    /// Sends a command without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, command: impl AsRef<str>) {
        self.send_raw(encode([command]));
    }

    #[track_caller]
    pub fn send_args(&mut self, arguments: &[impl AsRef<[u8]>]) {
        let mut bytes = Vec::new();
        encode_command(&mut bytes, arguments);
        self.send_raw(bytes);
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        let sent = self.stream().write_all(bytes.as_ref());
        sent.expect("sending to the server");
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().expect("reading a reply")
    }

    pub fn try_read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.reader)
    }

    /// Waits for the server's next move: true if it closes the connection, false if it sends more.
    pub fn is_closed(&mut self) -> bool {
        match self.reader.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }

    /// The reply to a command, as [`show`] writes it.
    #[track_caller]
    pub fn show(&mut self, command: impl AsRef<str>) -> String {
        show(&self.call(command))
    }

    /// The reply to a command that answers with an integer.
    #[track_caller]
    pub fn int(&mut self, command: impl AsRef<str>) -> i64 {
        match self.call(command) {
            Value::Int(number) => number,
            other => panic!("expected an integer, got {}", show(&other)),
        }
    }

    /// The reply to a command that answers with a string, unescaped.
    #[track_caller]
    pub fn text(&mut self, command: impl AsRef<str>) -> String {
        let reply = self.call(command);
        let Some(bytes) = reply.as_bytes() else {
            panic!("expected a string, got {}", show(&reply));
        };
        String::from_utf8_lossy(bytes).into_owned()
    }

    /// The elements of an array or set reply, shown and sorted.
    #[track_caller]
    pub fn sorted(&mut self, command: impl AsRef<str>) -> Vec<String> {
        let reply = self.call(command);
        let Some(elements) = reply.as_slice() else {
            panic!("expected an array, got {}", show(&reply));
        };
        let mut elements: Vec<_> = elements.iter().map(show).collect();
        elements.sort();
        elements
    }

    /// Asserts a command's reply, written as [`show`] does. `...` stands for any text.
    #[track_caller]
    pub fn check(&mut self, command: impl AsRef<str>, expected: impl AsRef<str>) {
        let reply = self.call(&command);
        assert_reply(command.as_ref(), &reply, expected.as_ref());
    }

    /// Asserts the next reply or message, as [`check`](Self::check) does.
    #[track_caller]
    pub fn expect(&mut self, expected: impl AsRef<str>) {
        assert_reply("the next reply", &self.read(), expected.as_ref());
    }

    /// Checks each line of the form `command => reply`. A line without `=>` must not fail.
    #[track_caller]
    pub fn script(&mut self, transcript: impl AsRef<str>) {
        for line in transcript.as_ref().lines().map(str::trim) {
            if let Some((command, expected)) = line.split_once(" => ") {
                self.check(command.trim_end(), expected.trim_start());
            } else if !line.is_empty() {
                let reply = self.call(line);
                let failed = matches!(reply, Value::Error(_));
                assert!(!failed, "{line}\n  failed: {}", show(&reply));
            }
        }
    }

    /// One field of `INFO everything`, if it is there.
    #[track_caller]
    pub fn try_info(&mut self, field: &str) -> Option<String> {
        let info = self.text("INFO everything");
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = fields.find(|(name, _)| *name == field)?;
        Some(value.to_owned())
    }

    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let Some(value) = self.try_info(field) else {
            panic!("INFO has no {field}");
        };
        value
    }

    #[track_caller]
    pub fn info_int(&mut self, field: &str) -> i64 {
        self.info(field).parse().expect("an integer in INFO")
    }

    /// Waits until an INFO field has this value, as in `await_info("blocked_clients", 2)`.
    #[track_caller]
    pub fn await_info(&mut self, field: &str, value: impl ToString) {
        let expected = Some(value.to_string());
        eventually(|| self.try_info(field) == expected);
    }
}

fn encode(commands: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for command in commands {
        let arguments = split_arguments(command.as_ref().as_bytes()).expect("balanced quotes");
        encode_command(&mut bytes, &arguments);
    }
    bytes
}

#[track_caller]
fn assert_reply(context: &str, reply: &Value, expected: &str) {
    let shown = show(reply);
    assert!(
        matches(&shown, expected),
        "{context}\n  expected: {expected}\n       got: {shown}"
    );
}
