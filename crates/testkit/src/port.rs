//! Ports that no other test takes, even while their server is down.

use std::net::{Ipv4Addr, SocketAddrV4, UdpSocket};
use std::ops::Range;

use rustix::net::{AddressFamily, SocketType, bind, socket, sockopt};

/// Below the range that systems give to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

/// A free TCP port on loopback, reserved until this is dropped.
pub struct Port {
    number: u16,
    /// Holding the UDP port of the same number is a lock that all test processes see.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let try_random_port = |_| {
            let number = fastrand::u16(PORTS);
            let _claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim }).filter(Self::is_free)
        };
        let port = PORTS.into_iter().find_map(try_random_port);
        port.expect("no free port")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// Whether a server could listen here. The probe never listens, so it is in nobody's way.
    pub(crate) fn is_free(&self) -> bool {
        let probe = socket(AddressFamily::INET, SocketType::STREAM, None).expect("a socket");
        sockopt::set_socket_reuseaddr(&probe, true).expect("SO_REUSEADDR");
        bind(&probe, &SocketAddrV4::new(Ipv4Addr::LOCALHOST, self.number)).is_ok()
    }
}
