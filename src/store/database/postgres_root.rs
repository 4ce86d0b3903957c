//! Checks that a Postgres server's certificate comes from the `sslrootcert` itself. The driver
//! would also take one from any root of the system.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use super::connection::CONNECT_TIMEOUT;

/// The message by which a client asks Postgres for TLS: its length, and the code 80877103.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// Shakes hands with the server at `address`, which is to be `host`, and hangs up.
pub fn handshake(address: (&str, u16), host: &str, roots: &[u8]) -> io::Result<()> {
    let mut trusted = RootCertStore::empty();
    trusted.add_parsable_certificates(CertificateDer::pem_slice_iter(roots).flatten());
    #[allow(deprecated, reason = "it is the provider that the driver uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.map_err(io::Error::other)?.with_root_certificates(trusted);
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let tls = ClientConnection::new(Arc::new(config.with_no_client_auth()), name);

    let connect = |address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).ok();
    let mut socket =
        address.to_socket_addrs()?.find_map(connect).ok_or(io::ErrorKind::NotConnected)?;
    socket.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    socket.write_all(&SSL_REQUEST)?;
    socket.read_exact(&mut [0])?;
    tls.map_err(io::Error::other)?.complete_io(&mut socket).map(drop)
}
