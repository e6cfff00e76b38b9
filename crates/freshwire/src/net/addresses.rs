//! This host's addresses, and those of others.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};

use if_addrs::IfOperStatus;

use super::sys;
use crate::ticket::Address;

/// More would make a ticket unwieldy.
const MAX_OWN_ADDRESSES: usize = 4;

/// Where clients can reach a socket that is bound to `bound`, the most promising first.
pub(super) fn reachable_at(bound: SocketAddr) -> Vec<Address> {
    if !bound.ip().is_unspecified() {
        return vec![bound.into()];
    }
    let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    let up = interfaces.into_iter().filter(|interface| {
        matches!(interface.oper_status, IfOperStatus::Up | IfOperStatus::Unknown)
    });
    let own = up.map(|interface| (interface.ip(), interface.name)).collect();
    let ips = most_useful(own, sys::default_interface().as_deref(), bound.is_ipv6());
    ips.into_iter().map(|ip| SocketAddr::new(ip, bound.port()).into()).collect()
}

/// Picks from addresses and the names of their interfaces.
fn most_useful(mut own: Vec<(IpAddr, String)>, default: Option<&str>, ipv6: bool) -> Vec<IpAddr> {
    own.retain(|(ip, _)| match ip {
        IpAddr::V4(ip) => !ip.is_loopback(),
        // A link-local address means nothing without the client's own interface.
        IpAddr::V6(ip) => ipv6 && !ip.is_loopback() && !ip.is_unicast_link_local(),
    });
    own.sort_by_key(|(ip, interface)| {
        (Some(&**interface) != default, ip.is_ipv6(), interface.clone())
    });
    // An interface often has many temporary IPv6 addresses.
    own.dedup_by_key(|(ip, interface)| (ip.is_ipv6(), interface.clone()));
    if own.is_empty() {
        return vec![Ipv4Addr::LOCALHOST.into()];
    }
    own.into_iter().map(|(ip, _)| ip).take(MAX_OWN_ADDRESSES).collect()
}

/// Whether `address` is known, without asking DNS, to mean this host.
pub(crate) fn is_this_host(address: &Address) -> bool {
    let Some(ip) = address.ip().map(|ip| ip.to_canonical()) else {
        let host = address.host.trim_end_matches('.').trim_end_matches(".local");
        return host.eq_ignore_ascii_case("localhost")
            || host.eq_ignore_ascii_case(&sys::host_name());
    };
    ip.is_loopback()
        || ip.is_unspecified()
        || if_addrs::get_if_addrs().is_ok_and(|own| own.iter().any(|own| own.ip() == ip))
}

/// Asks DNS if `host` is a name, and so may block.
pub(crate) fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    Ok((host, port).to_socket_addrs()?.map(dialable).collect())
}

/// People copy the wildcard that a listener is bound to, and mean this host by it.
fn dialable(mut address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip if ip.is_unspecified() => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        ip => address.set_ip(ip),
    }
    address
}

/// What counts as one client among handshakes: an IPv4 address, or an IPv6 network of 64 bits,
/// since one host can use any address in that.
pub(super) fn source_of(remote: SocketAddr) -> IpAddr {
    match remote.ip().to_canonical() {
        IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() >> u64::BITS << u64::BITS).into()),
        ip => ip,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn picks(own: &[(&str, &str)], ipv6: bool) -> Vec<String> {
        let own = own.iter().map(|(ip, name)| (ip.parse().unwrap(), name.to_string())).collect();
        most_useful(own, Some("wlan0"), ipv6).iter().map(IpAddr::to_string).collect()
    }

    #[test]
    fn a_wildcard_is_advertised_by_the_default_route_first() {
        let own = [
            ("127.0.0.1", "lo"),
            ("198.51.100.1", "eth0"),
            ("fe80::1", "wlan0"),
            ("2001:db8::1", "wlan0"),
            ("2001:db8::2", "wlan0"),
            ("192.0.2.1", "wlan0"),
        ];
        assert_eq!(picks(&own, true), ["192.0.2.1", "2001:db8::1", "198.51.100.1"]);
        assert_eq!(picks(&own, false), ["192.0.2.1", "198.51.100.1"]);
        assert_eq!(picks(&own[..1], true), ["127.0.0.1"]);
    }
}
