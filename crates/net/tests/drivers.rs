//! Every behaviour is checked on each driver that this machine has.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::{Duration, Instant};

use minium_net::{ConnectionId, Driver, DriverKind, Event, Listener, drivers};

const KINDS: [DriverKind; 2] = [DriverKind::Auto, DriverKind::Mio];
const PATIENCE: Duration = Duration::from_secs(60);
const MORE_THAN_A_SOCKET_HOLDS: usize = 24 << 20;

struct Server {
    driver: Box<dyn Driver>,
    address: SocketAddr,
}

fn listener() -> (Listener, SocketAddr) {
    let listener = Listener::tcp(([127, 0, 0, 1], 0).into(), 1024).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

fn start(kind: DriverKind, listener: Listener) -> Box<dyn Driver> {
    drivers(kind, vec![listener], 1)
        .unwrap()
        .remove(0)
        .start()
        .unwrap()
}

fn on_each_driver(test: impl Fn(Server) + Sync) {
    thread::scope(|scope| {
        for kind in KINDS {
            let (listener, address) = listener();
            let test = &test;
            scope.spawn(move || {
                test(Server {
                    driver: start(kind, listener),
                    address,
                })
            });
        }
    });
}

fn next_event(driver: &mut dyn Driver) -> Event {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(event) = driver.next_event() {
            return event;
        }
        driver.poll(Some(PATIENCE)).unwrap();
        assert!(Instant::now() < deadline, "{} went silent", driver.name());
    }
}

fn noise(len: usize) -> Vec<u8> {
    let mut period = vec![0; 65_521];
    fastrand::Rng::with_seed(1).fill(&mut period);
    let mut bytes = period.repeat(len / period.len() + 1);
    bytes.truncate(len);
    bytes
}

impl Server {
    fn next(&mut self) -> Event {
        next_event(&mut *self.driver)
    }

    fn connect(&mut self) -> (TcpStream, ConnectionId) {
        let client = TcpStream::connect(self.address).unwrap();
        let Event::Accepted(id, peer) = self.next() else {
            panic!("expected a connection")
        };
        assert_eq!(peer.remote, client.local_addr().unwrap().to_string());
        assert_eq!(peer.local, self.address.to_string());
        assert!(peer.loopback && !peer.unix);
        (client, id)
    }

    /// Echoes until `count` connections have closed.
    fn echo(&mut self, mut count: usize) {
        while count > 0 {
            match self.next() {
                Event::Received(id, chunk) => {
                    self.driver.send(id, &mut chunk.to_vec());
                    self.driver.recycle(chunk);
                }
                Event::Finished(id) => self.driver.close(id),
                Event::Closed(_) => count -= 1,
                Event::Accepted(..) | Event::Drained(_) => {}
            }
        }
    }
}

fn read_all(mut client: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    client.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn a_client_that_writes_everything_before_reading_gets_it_all_back() {
    on_each_driver(|mut server| {
        let (mut client, _) = server.connect();
        let client = thread::spawn(move || {
            let bytes = noise(MORE_THAN_A_SOCKET_HOLDS);
            client.write_all(&bytes).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
            read_all(client) == bytes
        });
        server.echo(1);
        assert!(client.join().unwrap());
    });
}

#[test]
fn more_talkers_than_buffers_are_all_served() {
    on_each_driver(|mut server| {
        let clients: Vec<_> = (0..300).map(|_| server.connect().0).collect();
        for (number, mut client) in clients.iter().enumerate() {
            client.write_all(number.to_string().as_bytes()).unwrap();
            client.shutdown(Shutdown::Write).unwrap();
        }
        server.echo(clients.len());
        for (number, client) in clients.iter().enumerate() {
            assert_eq!(read_all(client), number.to_string().as_bytes());
        }
    });
}

#[test]
fn a_flood_delivers_a_bounded_amount_in_each_poll() {
    on_each_driver(|mut server| {
        let (mut client, _) = server.connect();
        let flood = thread::spawn(move || client.write_all(&noise(MORE_THAN_A_SOCKET_HOLDS)));
        let mut total = 0;
        while total < MORE_THAN_A_SOCKET_HOLDS {
            server.driver.poll(Some(PATIENCE)).unwrap();
            let before = total;
            while let Some(Event::Received(_, chunk)) = server.driver.next_event() {
                total += chunk.len();
                server.driver.recycle(chunk);
            }
            assert!(total - before <= 128 << 10);
        }
        flood.join().unwrap().unwrap();
    });
}

#[test]
fn chunks_on_loan_keep_their_bytes_and_do_not_stop_input() {
    on_each_driver(|mut server| {
        let (mut client, _) = server.connect();
        client.set_nodelay(true).unwrap();
        let mut loans = Vec::new();
        for number in 0..600u32 {
            client.write_all(&number.to_be_bytes()).unwrap();
            let Event::Received(_, chunk) = server.next() else {
                panic!("expected bytes")
            };
            loans.push((number, chunk));
        }
        drop(server);
        assert!(
            loans
                .iter()
                .all(|(number, chunk)| **chunk == number.to_be_bytes())
        );
    });
}

#[test]
fn draining_is_reported_once_the_client_has_read() {
    on_each_driver(|mut server| {
        let (client, id) = server.connect();
        server.driver.send(id, &mut noise(MORE_THAN_A_SOCKET_HOLDS));
        server.driver.watch_drain(id);
        server.driver.poll(Some(Duration::ZERO)).unwrap();
        assert!(server.driver.unsent(id) > 0 && server.driver.next_event().is_none());

        let client = thread::spawn(move || read_all(client).len());
        assert!(matches!(server.next(), Event::Drained(drained) if drained == id));
        assert_eq!(server.driver.unsent(id), 0);
        server.driver.close(id);
        assert_eq!(client.join().unwrap(), MORE_THAN_A_SOCKET_HOLDS);
    });
}

#[test]
fn closing_delivers_the_last_bytes_despite_unread_input() {
    on_each_driver(|mut server| {
        let (mut client, id) = server.connect();
        server.driver.send(id, &mut b"goodbye".to_vec());
        server.driver.close(id);
        let waker = server.driver.waker();
        let (done, farewell) = std::sync::mpsc::channel();
        thread::spawn(move || {
            client.write_all(&noise(MORE_THAN_A_SOCKET_HOLDS)).unwrap();
            done.send(read_all(client)).unwrap();
            waker();
        });
        assert!(matches!(server.next(), Event::Closed(closed) if closed == id));
        let farewell = loop {
            server.driver.poll(Some(PATIENCE)).unwrap();
            match farewell.try_recv() {
                Err(std::sync::mpsc::TryRecvError::Empty) => {}
                result => break result.unwrap(),
            }
        };
        assert_eq!(farewell, b"goodbye");
        assert!(server.driver.next_event().is_none());
    });
}

#[test]
fn closing_gives_up_on_a_client_that_never_reads() {
    on_each_driver(|mut server| {
        let (_client, id) = server.connect();
        server.driver.send(id, &mut noise(MORE_THAN_A_SOCKET_HOLDS));
        server.driver.close(id);
        assert!(matches!(server.next(), Event::Closed(closed) if closed == id));
    });
}

#[test]
fn aborting_drops_the_queue_and_frees_the_id() {
    on_each_driver(|mut server| {
        for _ in 0..20 {
            let (client, id) = server.connect();
            assert_eq!(id, 0);
            server.driver.poll(Some(Duration::ZERO)).unwrap();
            server.driver.send(id, &mut b"never sent".to_vec());
            server.driver.abort(id);
            assert!(matches!(server.next(), Event::Closed(0)));
            server.driver.poll(Some(Duration::ZERO)).unwrap();
            assert_eq!(read_all(client), b"");
        }
    });
}

#[test]
fn a_client_that_vanishes_with_replies_queued_is_closed() {
    on_each_driver(|mut server| {
        let (client, id) = server.connect();
        server.driver.send(id, &mut noise(MORE_THAN_A_SOCKET_HOLDS));
        server.driver.poll(Some(Duration::ZERO)).unwrap();
        drop(client);
        while !matches!(server.next(), Event::Closed(_)) {}
        assert_eq!(server.driver.unsent(id), 0);
    });
}

#[test]
fn a_waker_ends_the_poll_under_way_or_the_next() {
    on_each_driver(|mut server| {
        for _ in 0..100 {
            let waker = server.driver.waker();
            let waking = thread::spawn(move || waker());
            server.driver.poll(None).unwrap();
            waking.join().unwrap();
        }
        assert!(server.driver.next_event().is_none());
    });
}

#[test]
fn an_idle_loop_sleeps() {
    on_each_driver(|mut server| {
        let (_client, id) = server.connect();
        server.driver.send(id, &mut b"hello".to_vec());
        let until = Instant::now() + Duration::from_millis(100);
        let mut polls = 0;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            server.driver.poll(Some(left)).unwrap();
            polls += 1;
        }
        assert!(polls < 10, "{polls} polls");
    });
}

#[test]
fn connections_are_dealt_out_evenly() {
    for kind in KINDS {
        let (listener, address) = listener();
        let seeds = drivers(kind, vec![listener], 3).unwrap();
        let mut drivers: Vec<_> = seeds
            .into_iter()
            .map(|seed| seed.start().unwrap())
            .collect();
        let _clients: Vec<_> = (0..99)
            .map(|_| TcpStream::connect(address).unwrap())
            .collect();
        for driver in &mut drivers {
            for id in 0..33 {
                assert!(matches!(next_event(&mut **driver), Event::Accepted(got, _) if got == id));
            }
        }
    }
}

#[test]
fn a_port_is_busy_exactly_as_long_as_its_driver_lives() {
    on_each_driver(|mut server| {
        server.driver.poll(Some(Duration::ZERO)).unwrap();
        let busy = Listener::tcp(server.address, 1).err().unwrap();
        assert_eq!(busy.kind(), ErrorKind::AddrInUse);
        drop(server.driver);
        Listener::tcp(server.address, 1).unwrap();
    });
}

#[test]
fn a_unix_socket_replaces_only_an_abandoned_one() {
    for kind in KINDS {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        drop(UnixListener::bind(&path).unwrap());
        let mut driver = start(kind, Listener::unix(&path, 0o600).unwrap());
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let _client = UnixStream::connect(&path).unwrap();
        let Event::Accepted(_, peer) = next_event(&mut *driver) else {
            panic!("expected a connection")
        };
        assert!(peer.unix && peer.loopback);
        assert_eq!(peer.remote, format!("{}:0", path.display()));

        assert!(Listener::unix(&path, 0).is_err());
        drop(driver);
        assert!(!path.exists());
        std::fs::write(&path, "data").unwrap();
        assert!(Listener::unix(&path, 0).is_err() && path.exists());
    }
}
