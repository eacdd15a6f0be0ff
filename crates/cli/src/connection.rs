//! Reaching a server and logging in.

use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fluent_uri::Uri;
use minium_net::{Stream, TlsClient, TlsSettings, Verification};
use minium_resp::{Value, encode_command};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Where the server is, and who we are there. The flags are those of `redis-cli`.
#[derive(Debug, clap::Args)]
pub(crate) struct Endpoint {
    /// redis://[[user]:password@]host[:port][/db], or rediss:// for TLS
    #[arg(short, long, conflicts_with_all = ["host", "port", "socket"])]
    url: Option<String>,
    #[arg(short, long, default_value = "127.0.0.1")]
    host: String,
    #[arg(short, long, default_value_t = 6379)]
    port: u16,
    /// A Unix socket, in place of a host and port
    #[arg(short, long)]
    socket: Option<PathBuf>,
    /// The database
    #[arg(short = 'n', long, default_value_t = 0)]
    db: u32,
    #[arg(long)]
    user: Option<String>,
    /// The password. REDISCLI_AUTH keeps it out of the process list
    #[arg(short = 'a', long)]
    pass: Option<String>,
    /// Speaks RESP3
    #[arg(short = '3')]
    resp3: bool,
    #[arg(long)]
    tls: bool,
    /// The authorities to trust, in place of the system's
    #[arg(long)]
    cacert: Option<PathBuf>,
    /// Our own certificate, for mutual TLS
    #[arg(long, requires = "key")]
    cert: Option<PathBuf>,
    #[arg(long, requires = "cert")]
    key: Option<PathBuf>,
    /// Accepts any certificate
    #[arg(long)]
    insecure: bool,
}

impl Endpoint {
    /// The errors do not repeat the URL, which may hold a password.
    fn apply_url(&mut self, url: &str) -> Result<()> {
        let url = Uri::parse(url).map_err(|error| anyhow!("the URL is malformed: {error}"))?;
        self.tls |= match url.scheme().as_str() {
            "redis" | "valkey" => false,
            "rediss" | "valkeys" => true,
            other => bail!("the URL starts with {other}:, not redis:// or rediss://"),
        };
        let authority = url.authority().context("the URL has no host")?;
        if !authority.host().is_empty() {
            self.host = authority.host().trim_matches(['[', ']']).into();
        }
        self.port = authority
            .port_to_u16()
            .context("the URL's port is out of range")?
            .unwrap_or(self.port);
        if let Some(credentials) = authority.userinfo() {
            let (user, password) = credentials
                .split_once(':')
                .map_or((None, credentials), |(user, password)| {
                    (Some(user), password)
                });
            self.user = user
                .filter(|user| !user.is_empty())
                .map(|user| user.decode().to_string_lossy().into());
            self.pass = Some(password.decode().to_string_lossy().into());
        }
        if let Some(db) = url
            .path()
            .as_str()
            .strip_prefix('/')
            .filter(|db| !db.is_empty())
        {
            self.db = db
                .parse()
                .context("the URL's path is not the number of a database")?;
        }
        Ok(())
    }

    fn address(&self) -> String {
        self.socket.as_ref().map_or_else(
            || format!("{}:{}", self.host, self.port),
            |path| path.display().to_string(),
        )
    }

    fn connect(&self) -> std::io::Result<Stream> {
        if let Some(path) = &self.socket {
            return Stream::unix(path);
        }
        let files = TlsSettings {
            cert_file: self.cert.clone(),
            key_file: self.key.clone(),
            ca_cert_file: self.cacert.clone(),
            ..TlsSettings::default()
        };
        let verification = if self.insecure {
            Verification::Nothing
        } else {
            Verification::Host
        };
        let tls = self
            .tls
            .then(|| TlsClient::new(&files, verification))
            .transpose()?;
        let stream = Stream::connect(&self.host, self.port, tls.as_ref(), CONNECT_TIMEOUT)?;
        // A blocking command may take any time.
        stream.set_timeout(None)?;
        Ok(stream)
    }
}

/// A connection that is opened again, as the same user and in the same database, after it breaks.
pub(crate) struct Connection {
    endpoint: Endpoint,
    stream: Option<BufReader<Stream>>,
}

impl Connection {
    pub(crate) fn open(mut endpoint: Endpoint) -> Result<Self> {
        if let Some(url) = endpoint.url.take() {
            endpoint.apply_url(&url)?;
        }
        endpoint.pass = endpoint
            .pass
            .or_else(|| std::env::var("REDISCLI_AUTH").ok());
        let mut connection = Self {
            endpoint,
            stream: None,
        };
        connection.stream()?;
        Ok(connection)
    }

    pub(crate) fn prompt(&self) -> String {
        match self.endpoint.db {
            0 => format!("{}> ", self.endpoint.address()),
            db => format!("{}[{db}]> ", self.endpoint.address()),
        }
    }

    pub(crate) fn send(&mut self, words: &[impl AsRef<[u8]>]) -> Result<()> {
        let mut request = Vec::new();
        encode_command(&mut request, words);
        let stream = self.stream()?.get_mut();
        let sent = stream.write_all(&request).and_then(|()| stream.flush());
        sent.inspect_err(|_| self.stream = None)
            .context("the connection broke")
    }

    pub(crate) fn read(&mut self) -> Result<Value> {
        Value::read(self.stream()?)
            .inspect_err(|_| self.stream = None)
            .context("the connection broke")
    }

    /// Remembers what a command has changed about the connection.
    pub(crate) fn note_success(&mut self, name: &[u8], arguments: &[Vec<u8>]) {
        let mut words = arguments
            .iter()
            .map(|word| String::from_utf8_lossy(word).into_owned());
        let endpoint = &mut self.endpoint;
        match name {
            b"select" => {
                endpoint.db = words
                    .next()
                    .and_then(|db| db.parse().ok())
                    .unwrap_or(endpoint.db)
            }
            b"auth" => (endpoint.pass, endpoint.user) = (words.next_back(), words.next_back()),
            b"reset" => {
                (endpoint.db, endpoint.resp3, endpoint.user, endpoint.pass) = (0, false, None, None)
            }
            b"hello" => {
                endpoint.resp3 = words
                    .next()
                    .map_or(endpoint.resp3, |version| version == "3");
                let mut login = words
                    .skip_while(|word| !word.eq_ignore_ascii_case("auth"))
                    .skip(1);
                if let (Some(user), Some(pass)) = (login.next(), login.next()) {
                    (endpoint.user, endpoint.pass) = (Some(user), Some(pass));
                }
            }
            _ => {}
        }
    }

    fn stream(&mut self) -> Result<&mut BufReader<Stream>> {
        if self.stream.is_none() {
            let stream = self
                .endpoint
                .connect()
                .with_context(|| format!("cannot connect to {}", self.endpoint.address()))?;
            self.stream = Some(BufReader::new(stream));
            self.introduce().inspect_err(|_| self.stream = None)?;
        }
        self.stream.as_mut().context("the connection broke")
    }

    fn introduce(&mut self) -> Result<()> {
        let Endpoint {
            user,
            pass,
            db,
            resp3,
            ..
        } = &self.endpoint;
        let steps = [
            pass.clone().map(|pass| {
                ["AUTH".into()]
                    .into_iter()
                    .chain(user.clone())
                    .chain([pass])
                    .collect()
            }),
            resp3.then(|| vec!["HELLO".into(), "3".into()]),
            (*db != 0).then(|| vec!["SELECT".into(), db.to_string()]),
        ];
        for words in steps.into_iter().flatten() {
            self.send(&words)?;
            if let Value::Error(message) = self.read()? {
                bail!("{} failed: {}", words[0], message.escape_ascii());
            }
        }
        Ok(())
    }
}
