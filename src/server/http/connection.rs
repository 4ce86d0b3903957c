//! Serving one connection, which holds hyper's buffers only while it is in use.
//!
//! Those buffers take over 16 KiB, and each node keeps a connection that is idle between its
//! heartbeats. So hyper gives an idle socket back, and gets it again when the next call arrives.

use std::convert::Infallible;
use std::future::poll_fn;
use std::io::Cursor;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::middleware::{Middleware, Peer};
use super::unread::SMALL;

/// This is also how long an idle connection is kept. A load balancer commonly keeps one for 60 s
/// and our clients for 90 s, and whoever reuses one just as we close it loses a call.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// A connection is idle once a whole tick has passed since its last reply.
const TICK: Duration = Duration::from_millis(30);

/// A call is under way, or its reply may take long to send.
const BUSY: u8 = 0;
const ANSWERED: u8 = 1;
/// It was already answered at the last tick.
const QUIET: u8 = 2;

pub struct Connection {
    pub stream: TcpStream,
    pub peer: Peer,
    pub middleware: Arc<Middleware>,
    /// It closes the connection once the call under way is answered.
    pub stop: CancellationToken,
    /// It closes the connection at once.
    pub hang_up: CancellationToken,
}

impl Connection {
    pub async fn serve(mut self) {
        let hang_up = self.hang_up.clone();
        let serving = async {
            let mut unparsed = Bytes::new();
            while (!unparsed.is_empty() || self.is_called().await)
                && let Some(rest) = Box::pin(self.serve_until_idle(unparsed)).await
            {
                unparsed = rest;
            }
        };
        hang_up.run_until_cancelled(serving).await;
    }

    async fn is_called(&self) -> bool {
        let readable = timeout(HEADER_TIMEOUT, self.stream.readable());
        matches!(self.stop.run_until_cancelled(readable).await, Some(Ok(Ok(()))))
    }

    /// Returns what has been read of the next call's head, or `None` if the connection is over.
    async fn serve_until_idle(&mut self, unparsed: Bytes) -> Option<Bytes> {
        let Self { stream, peer, middleware, stop, hang_up } = self;
        let activity = &AtomicU8::new(BUSY);
        let service = service_fn(|request| {
            activity.store(BUSY, Relaxed);
            let (middleware, peer, hang_up) = (middleware.clone(), peer.clone(), hang_up.clone());
            Box::pin(async move {
                let response = middleware.answer(request, peer, &hang_up).await;
                if response.body().size_hint().exact().is_some_and(|bytes| bytes <= SMALL) {
                    activity.store(ANSWERED, Relaxed);
                }
                Ok::<_, Infallible>(response)
            })
        });
        let (reading, writing) = stream.split();
        let io = TokioIo::new(tokio::io::join(Cursor::new(unparsed).chain(reading), writing));
        let mut http = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(io, service);

        let is_idle = tokio::select! {
            biased;
            _ = &mut http => return None,
            () = stop.cancelled() => false,
            () = idle(activity) => true,
        };
        // Hyper ends at once only between two calls. Otherwise it finishes the call that it has.
        Pin::new(&mut http).graceful_shutdown();
        match poll_fn(|context| Poll::Ready(http.poll_without_shutdown(context))).await {
            // The bytes are copied, since even an empty slice would keep the whole buffer.
            Poll::Ready(Ok(())) if is_idle => {
                Some(Bytes::copy_from_slice(&http.into_parts().read_buf))
            }
            Poll::Ready(_) => None,
            Poll::Pending => {
                _ = http.await;
                None
            }
        }
    }
}

async fn idle(activity: &AtomicU8) {
    loop {
        sleep(TICK).await;
        if activity.compare_exchange(ANSWERED, QUIET, Relaxed, Relaxed) == Err(QUIET) {
            return;
        }
    }
}
