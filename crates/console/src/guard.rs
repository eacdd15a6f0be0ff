//! Keeps other web pages from reaching the console through the user's browser.

use std::net::IpAddr;

use crate::http::Request;

/// Says why a request is foreign, if it is.
///
/// A page can point a DNS name of its own at this machine, so only addresses and known names pass
/// as the host. A page can also open a WebSocket to any host, so the origin must be that host.
pub(crate) fn objection(request: &Request, known_names: &[String]) -> Option<&'static str> {
    let host = request.header("host").unwrap_or_default();
    let name = without_port(host);
    let is_name = |known: &str| known.eq_ignore_ascii_case(name);
    if name.parse::<IpAddr>().is_err()
        && !is_name("localhost")
        && !known_names.iter().any(|known| is_name(known))
    {
        return Some("This host name is unknown. Use an IP address, or add it to console-hosts.");
    }

    match request.header("origin")?.split_once("://") {
        Some(("http" | "https", origin)) if origin.eq_ignore_ascii_case(host) => None,
        _ => Some("Requests from other sites are refused."),
    }
}

fn without_port(host: &str) -> &str {
    let (name, _) = match host.strip_prefix('[') {
        Some(address) => address.split_once(']').unwrap_or_default(),
        None => host.split_once(':').unwrap_or((host, "")),
    };
    name
}
