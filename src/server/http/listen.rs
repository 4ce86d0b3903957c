//! Accepting connections. `axum::serve` would wait for ever on a client that never finishes its
//! headers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use super::middleware::Middleware;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(3);
/// Every node connects within a second of a start, and one that finds the backlog full waits
/// another second.
const BACKLOG: u32 = 4_096;

pub fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, then lets the calls under way finish.
pub async fn serve(mut listener: TcpListener, middleware: Middleware, stop: CancellationToken) {
    let middleware = Arc::new(middleware);
    // Each connection holds a sender, so the channel closes with the last of them.
    let (open, mut all_closed) = mpsc::channel::<()>(1);
    while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        _ = stream.set_nodelay(true);
        let connection = Connection {
            peer: middleware.peer(&stream, peer.ip()),
            stream,
            middleware: middleware.clone(),
            stop: stop.child_token(),
            hang_up: CancellationToken::new(),
        };
        let open = open.clone();
        tokio::spawn(async move {
            connection.serve().await;
            drop(open);
        });
    }
    drop((listener, open));
    _ = tokio::time::timeout(DRAIN_TIMEOUT, all_closed.recv()).await;
}
