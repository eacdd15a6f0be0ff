//! A server process with its own port and folder.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{env, fs, thread};

use minium_resp::Value;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};

use crate::{Client, Port, eventually};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Minium,
    Redis,
    Valkey,
}

impl Program {
    /// Where the server's executable is.
    pub fn path(self) -> PathBuf {
        let (variable, default) = match self {
            Self::Minium => ("MINIUM_SERVER", build_folder().join("minium")),
            Self::Redis => ("REDIS_SERVER", "redis-server".into()),
            Self::Valkey => ("VALKEY_SERVER", "valkey-server".into()),
        };
        env::var_os(variable).map_or(default, PathBuf::from)
    }

    /// A program that comes with a peer, such as its `cli` or its `sentinel`.
    pub fn companion(self, name: &str) -> PathBuf {
        let family = format!("{self:?}").to_lowercase();
        self.path().with_file_name(format!("{family}-{name}"))
    }

    fn default_flags(self) -> [(&'static str, String); 2] {
        let driver = env::var("MINIUM_IO_DRIVER").unwrap_or_else(|_| "auto".into());
        match self {
            Self::Minium => [("--threads", "2".into()), ("--io-driver", driver)],
            _ => [("--bind", "127.0.0.1".into()), ("--save", String::new())],
        }
    }
}

/// Where Cargo puts the binaries. It names one to a test; any other program lies among them.
pub fn build_folder() -> PathBuf {
    let binary = env::var_os("CARGO_BIN_EXE_minium").map(PathBuf::from);
    let binary = binary.unwrap_or_else(|| env::current_exe().expect("the program's own path"));
    binary.parent().expect("a build folder").to_owned()
}

/// A server that is killed, and whose folder is removed, when this is dropped.
/// Its log is printed if the test fails.
pub struct Server {
    program: Program,
    flags: Vec<String>,
    process: Option<Child>,
    port: Port,
    dir: TempDir,
    log: NamedTempFile,
}

impl Server {
    /// Starts Minium with two workers and otherwise default settings.
    #[track_caller]
    pub fn start() -> Self {
        Self::with(&[])
    }

    /// Starts Minium with these flags.
    #[track_caller]
    pub fn with(flags: &[&str]) -> Self {
        Self::of(Program::Minium, flags)
    }

    /// Starts Minium or a peer with these flags.
    #[track_caller]
    pub fn of(program: Program, flags: &[&str]) -> Self {
        let mut server = Self::stopped(program, flags);
        server.restart();
        server
    }

    /// A server that has not run yet, so that files can be put in its folder first.
    pub fn stopped(program: Program, flags: &[&str]) -> Self {
        Self {
            program,
            flags: flags.iter().map(ToString::to_string).collect(),
            process: None,
            port: Port::reserve(),
            dir: TempDir::new().expect("a temporary folder"),
            log: NamedTempFile::new().expect("a temporary file"),
        }
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    /// The server's `--dir`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn copy_files_of(&self, other: &Self) {
        copy_folder(other.dir(), self.dir());
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").id()
    }

    /// What the latest run has written to its standard output and standard error.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.log.path()).expect("reading the log");
        String::from_utf8_lossy_owned(bytes)
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port()).expect("connecting to the server")
    }

    /// Replaces the flags for later runs.
    pub fn set_flags(&mut self, flags: &[&str]) {
        self.flags = flags.iter().map(ToString::to_string).collect();
    }

    /// `kill -9`, if the server is running.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().expect("killing the server");
            process.wait().expect("reaping the server");
        }
    }

    /// Kills the server if it runs, starts it on the same folder and port, and waits until it has
    /// loaded its data.
    #[track_caller]
    pub fn restart(&mut self) {
        self.spawn();
        let mut exit = None;
        eventually(|| {
            exit = self.exit_status();
            exit.is_some() || self.is_ready()
        });
        assert_eq!(exit, None, "the server did not start");
    }

    /// Like [`restart`](Self::restart), but expects the server to refuse. Returns what it said.
    #[track_caller]
    pub fn start_failure(&mut self) -> String {
        self.spawn();
        assert!(!self.wait().success(), "the server exited with success");
        self.log()
    }

    /// Like [`restart`](Self::restart), but returns at once.
    #[track_caller]
    pub fn spawn(&mut self) {
        self.kill();
        // The kernel may close a killed process's io_uring, and so its listener, a moment later.
        eventually(|| self.port.is_free());

        let log = fs::File::create(self.log.path()).expect("emptying the log");
        let mut command = self.command();
        command.stdin(Stdio::null());
        command.stdout(log.try_clone().expect("sharing the log"));
        match command.stderr(log).spawn() {
            Ok(process) => self.process = Some(process),
            Err(error) => panic!("cannot run {}: {error}", self.program.path().display()),
        }
    }

    /// The command line of the next run.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program.path());
        command.args(&self.flags);
        let own = [
            ("--port", self.port().to_string()),
            ("--dir", self.dir().display().to_string()),
        ];
        for (name, value) in own.into_iter().chain(self.program.default_flags()) {
            if !self.flags.iter().any(|flag| flag == name) {
                command.args([name, &value]);
            }
        }
        command
    }

    pub fn signal(&self, signal: Signal) {
        let process = self.process.as_ref().expect("a running server");
        kill_process(Pid::from_child(process), signal).expect("signalling the server");
    }

    /// Sends SIGTERM and waits for a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success(), "the server did not stop cleanly");
    }

    /// Waits for the server to exit by itself.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually(|| self.exit_status().is_some());
        let status = self.exit_status().expect("an exit status");
        self.process = None;
        status
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let process = self.process.as_mut().expect("a running server");
        process.try_wait().expect("polling the server")
    }

    fn is_ready(&self) -> bool {
        let reply = Client::connect(self.port()).and_then(|mut client| client.try_call("DBSIZE"));
        match reply {
            Ok(Value::Error(message)) => !message.starts_with(b"LOADING"),
            reply => reply.is_ok(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let (program, port) = (self.program, self.port());
            eprintln!("--- log of {program:?} on port {port} ---\n{}", self.log());
        }
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
