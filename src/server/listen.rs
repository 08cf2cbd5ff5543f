//! Binds the sockets.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs},
};

use anyhow::{Context, anyhow};
use socket2::{Domain, Socket, Type};

/// `address` is `HOST:PORT`. With no host, it is every interface, IPv6 and IPv4.
pub fn listen(address: &str) -> anyhow::Result<TcpListener> {
    let outcome = match address.strip_prefix(':').unwrap_or(address).parse::<u16>() {
        Ok(port) => {
            bind((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
                io::ErrorKind::AddrInUse => Err(error),
                // IPv6 is switched off.
                _ => bind((Ipv4Addr::UNSPECIFIED, port).into()),
            })
        }
        Err(_) => {
            let found = address
                .to_socket_addrs()
                .ok()
                .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
            bind(found.with_context(|| {
                format!("{address:?} is not an address to listen on, such as 127.0.0.1:50051")
            })?)
        }
    };
    outcome.map_err(|error| match error.kind() {
        io::ErrorKind::AddrInUse => {
            anyhow!("cannot listen on {address}: the port is in use; stop what holds it, or choose another")
        }
        _ => anyhow!("cannot listen on {address}: {error}"),
    })
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(1024)?;
    Ok(socket.into())
}
