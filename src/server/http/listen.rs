//! Accepting connections. `axum::serve` would wait for ever on a client that never finishes its
//! headers.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

use super::middleware::Middleware;

/// This is also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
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
    let connections = GracefulShutdown::new();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        _ = stream.set_nodelay(true);
        let hang_up = CancellationToken::new();
        let (middleware, token) = (middleware.clone(), hang_up.clone());
        let service =
            service_fn(move |request| middleware.clone().answer(request, peer.ip(), token.clone()));
        let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
        tokio::spawn(hang_up.run_until_cancelled_owned(connection));
    }
    drop(listener);
    _ = tokio::time::timeout(DRAIN_TIMEOUT, connections.shutdown()).await;
}
