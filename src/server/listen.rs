//! Binds the server's sockets. That is a step of its own, so that a port that is taken is reported
//! before the catalog is loaded.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs},
};

use socket2::{Domain, Socket, Type};

/// How many connections the kernel holds until they are accepted.
const BACKLOG: i32 = 1024;

/// Each variant has the address as the user wrote it.
#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    /// The text does not parse, or its host name is not known.
    #[error("{address:?} is not an address to listen on, such as 127.0.0.1:50051")]
    InvalidAddress { address: String },
    /// Another socket listens there.
    #[error(
        "cannot listen on {address}: the port is in use; stop what holds it, or choose another"
    )]
    PortInUse { address: String },
    /// The system refuses for another reason, such as a port that needs privileges.
    #[error("cannot listen on {address}")]
    Refused {
        address: String,
        #[source]
        cause: io::Error,
    },
}

/// `address` is `HOST:PORT`. With no host, it means every interface, for IPv6 and IPv4.
pub fn listen(address: &str) -> Result<TcpListener, ListenError> {
    let port_alone = address.strip_prefix(':').unwrap_or(address);
    let bound = match port_alone.parse::<u16>() {
        Ok(port) => bind_every_interface(port),
        Err(_) => bind(resolve(address)?),
    };
    bound.map_err(|cause| {
        let address = address.to_owned();
        match cause.kind() {
            io::ErrorKind::AddrInUse => ListenError::PortInUse { address },
            _ => ListenError::Refused { address, cause },
        }
    })
}

/// Prefers IPv4 for a name that has addresses of both kinds.
fn resolve(address: &str) -> Result<SocketAddr, ListenError> {
    let found = address.to_socket_addrs().into_iter().flatten();
    let preferred = found.min_by_key(SocketAddr::is_ipv6);
    preferred.ok_or_else(|| ListenError::InvalidAddress {
        address: address.to_owned(),
    })
}

fn bind_every_interface(port: u16) -> io::Result<TcpListener> {
    match bind((Ipv6Addr::UNSPECIFIED, port).into()) {
        // The machine may have IPv6 switched off.
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            bind((Ipv4Addr::UNSPECIFIED, port).into())
        }
        outcome => outcome,
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
