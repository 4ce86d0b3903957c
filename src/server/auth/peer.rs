//! Which account of this machine is at the other end of a loopback connection.
//!
//! TCP has no `SO_PEERCRED`, so the kernel is asked who owns the socket with the mirrored addresses,
//! as `ss` does. Reading `/proc/net/tcp` would cost as much as there are sockets, for each of them.

use std::net::SocketAddr;

use anyhow::{bail, ensure};
use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
use netlink_packet_sock_diag::{AF_INET, AF_INET6, IPPROTO_TCP, SockDiagMessage};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_SOCK_DIAG;

/// The user who made the socket that is connected from `peer` to `local`.
pub fn uid(peer: SocketAddr, local: SocketAddr) -> anyhow::Result<u32> {
    let socket_id = SocketId {
        source_address: peer.ip().to_canonical(),
        source_port: peer.port(),
        destination_address: local.ip().to_canonical(),
        destination_port: local.port(),
        interface_id: 0,
        // This value matches any socket.
        cookie: [0xff; 8],
    };
    let mut request = NetlinkMessage::from(SockDiagMessage::InetRequest(InetRequest {
        family: if socket_id.source_address.is_ipv4() { AF_INET } else { AF_INET6 },
        protocol: IPPROTO_TCP,
        extensions: ExtensionFlags::empty(),
        states: StateFlags::all(),
        socket_id,
    }));
    request.header.flags = NLM_F_REQUEST;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);

    let kernel = Socket::new(NETLINK_SOCK_DIAG)?;
    kernel.send(&bytes, 0)?;
    let found = match NetlinkMessage::deserialize(&kernel.recv_from_full()?.0)?.payload {
        NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => found.header,
        NetlinkPayload::Error(error) => bail!(error.to_io()),
        other => bail!("the kernel answered {other:?}"),
    };
    // A closed socket has no inode, and reads as root's. For one that is gone altogether, the kernel
    // offers any that listens on its port.
    let is_open = found.inode != 0 && found.socket_id.destination_port == local.port();
    ensure!(is_open, "the caller has closed its socket");
    Ok(found.uid)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_socket_has_its_user_and_a_closed_one_is_not_taken_for_roots() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        let client = TcpStream::connect(local).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert_eq!(uid(peer, local).unwrap(), rustix::process::geteuid().as_raw());
        drop(client);
        assert!(uid(peer, local).is_err());
        assert!(uid(local, "127.0.0.1:1".parse().unwrap()).is_err(), "it only listens");
    }
}
