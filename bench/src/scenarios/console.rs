//! What an open console costs. A thread asks what the page asks, so no browser takes a core.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use minium_testkit::{Port, Server};
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use super::{Figures, Scenario, generator, prepare, sample};
use crate::lab::{Contender, Lab};
use crate::speed::GET;

const REFRESH: Duration = Duration::from_secs(1);

/// The Overview is the busiest page. It asks for the last two only every third time.
const COMMANDS: &str = "INFO server clients memory persistence stats replication\r\n\
    LATENCY HISTOGRAM\r\nSLOWLOG GET 15\r\nCLIENT LIST\r\nECHO refreshed\r\n";
const LAST_REPLY: &[u8] = b"refreshed\r\n";
const CHARTS: usize = 6;
const CHART_SAMPLES: usize = 120;

pub const SCENARIOS: &[Scenario] = &[Scenario {
    name: "GET beside an open console",
    measures: &[
        "server CPU a command when closed, ns",
        "when open, ns",
        "open over closed",
    ],
    run: open_console,
}];

fn open_console(lab: &Lab, contender: Contender) -> Figures {
    if contender.is_peer() {
        return Ok(Vec::new());
    }
    let (port, workload) = (Port::reserve(), GET.scaled(lab.scale));
    let number = port.number().to_string();
    let server = prepare(contender, &["--console", &number], &workload)?;
    let cost = |server: &Server| {
        anyhow::Ok(sample(lab, server, generator(server, &workload)?, &workload)?.nanoseconds)
    };

    let closed = cost(&server)?;
    let mut page = Page::open(port.number())?;
    let (close, closing) = mpsc::channel::<()>();
    let watcher = thread::spawn(move || {
        loop {
            page.refresh()?;
            if closing.recv_timeout(REFRESH) != Err(RecvTimeoutError::Timeout) {
                return anyhow::Ok(());
            }
        }
    });
    let open = cost(&server)?;
    drop(close);
    watcher.join().map_err(|_| anyhow!("the page failed"))??;
    Ok(vec![closed, open, open / closed])
}

struct Page {
    tunnel: WebSocket<TcpStream>,
    charts: TcpStream,
}

impl Page {
    fn open(port: u16) -> Result<Self> {
        let connect = || TcpStream::connect(("127.0.0.1", port));
        let (mut tunnel, charts) = (connect()?, connect()?);
        let head = get(
            &mut tunnel,
            "/resp",
            "Sec-WebSocket-Key: bench\r\n",
            b"\r\n\r\n",
        )?;
        ensure!(head.starts_with(b"HTTP/1.1 101"), "no tunnel");
        let tunnel = WebSocket::from_raw_socket(tunnel, Role::Client, None);
        Ok(Self { tunnel, charts })
    }

    fn refresh(&mut self) -> Result<()> {
        self.tunnel.send(Message::binary(COMMANDS))?;
        let mut replies = Vec::new();
        while !replies.ends_with(LAST_REPLY) {
            replies.extend(self.tunnel.read()?.into_data());
        }

        let figures: Vec<_> = (0..CHART_SAMPLES).map(|age| age.to_string()).collect();
        let figures = figures.join(",");
        let path = format!("/chart.svg?size=400,140&age={figures}&line={figures}&line={figures}");
        for _ in 0..CHARTS {
            get(&mut self.charts, &path, "", b"</svg>\n")?;
        }
        Ok(())
    }
}

/// The response, which is known to finish with `end`.
fn get(socket: &mut TcpStream, path: &str, headers: &str, end: &[u8]) -> io::Result<Vec<u8>> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n");
    socket.write_all(request.as_bytes())?;
    let (mut response, mut chunk) = (Vec::new(), [0; 16 * 1024]);
    while !response.ends_with(end) {
        match socket.read(&mut chunk)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            len => response.extend_from_slice(&chunk[..len]),
        }
    }
    Ok(response)
}
