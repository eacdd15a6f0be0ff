//! Alone in its process, because it lowers the limit on open files.

use std::fs::File;
use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use minium_net::{Driver, DriverKind, Event, Listener, drivers};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn next_event(driver: &mut dyn Driver) -> Event {
    loop {
        match driver.next_event() {
            Some(event) => return event,
            None => driver.poll(None).unwrap(),
        }
    }
}

#[test]
fn without_descriptors_new_clients_wait_and_the_others_are_served() {
    let limit = Rlimit {
        current: Some(64),
        ..getrlimit(Resource::Nofile)
    };
    setrlimit(Resource::Nofile, limit).unwrap();

    for kind in [DriverKind::Auto, DriverKind::Mio] {
        let listener = Listener::tcp(([127, 0, 0, 1], 0).into(), 16).unwrap();
        let address = listener.local_addr().unwrap();
        let mut driver = drivers(kind, vec![listener], 1)
            .unwrap()
            .remove(0)
            .start()
            .unwrap();
        let mut served = TcpStream::connect(address).unwrap();
        assert!(matches!(next_event(&mut *driver), Event::Accepted(0, _)));

        let _waiting = TcpStream::connect(address).unwrap();
        let hoard: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        let until = Instant::now() + Duration::from_millis(200);
        let polls = (0..).take_while(|_| driver.poll(None).is_ok() && Instant::now() < until);
        assert!(polls.count() < 20);
        served.write_all(b"still here").unwrap();
        assert!(matches!(next_event(&mut *driver), Event::Received(0, _)));

        drop(hoard);
        assert!(matches!(next_event(&mut *driver), Event::Accepted(1, _)));
    }
}
