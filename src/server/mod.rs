//! The HTTP server, and the starting and stopping of the whole service: store, writer and listener.
//!
//! Its modules depend one way: `auth`, then `http`, then `routes`, then `openapi` and `console`,
//! then `router`.

pub mod auth;
mod console;
mod http;
mod openapi;
mod router;
mod routes;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::sync::Arc;

use anyhow::Context;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use self::auth::Access;
use crate::cluster::Config;
use crate::service::{LeaderOptions, Mode, Service, Writer};
use crate::store::Store;

pub struct Options {
    pub listen: SocketAddr,
    pub access: Access,
    pub database: String,
    /// Where standbys send writes while this instance leads.
    pub advertise: Option<String>,
    /// The `--config` file. It is applied if it differs from the file that was last applied.
    pub config: Option<Config>,
    pub mode: Mode,
    pub snapshot_every: Option<NonZeroU64>,
}

pub struct Server {
    pub service: Arc<Service>,
    address: SocketAddr,
    stop: CancellationToken,
    running: JoinHandle<anyhow::Result<()>>,
}

impl Server {
    /// Returns once the service is ready. Probes are answered from before the state is rebuilt.
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let Options { listen, access, database, advertise, config, mode, snapshot_every } = options;
        access.check_address(listen)?;
        let listener = http::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let store = Store::open(&database).await.context("cannot open the database")?;
        let writer = Writer::new(store.clone(), mode);
        let service = writer.service();

        let stop = CancellationToken::new();
        let stop_writing = CancellationToken::new();
        let middleware = router::build(service.clone(), access, stop.clone());
        let serving = http::serve(listener, middleware, stop.clone());
        let writing = writer.run(LeaderOptions::new(advertise, config), stop_writing.clone());
        tokio::spawn(
            stop.clone().run_until_cancelled_owned(service.clone().keep_snapshots(snapshot_every)),
        );
        let stop_serving = stop.clone();
        let mut running = tokio::spawn(async move {
            // The writer outlives the listener, so that the calls under way get their answers.
            let serving = async {
                serving.await;
                stop_writing.cancel();
            };
            let writing = async {
                let _guard = stop_serving.drop_guard();
                writing.await
            };
            let ((), outcome) = tokio::join!(serving, writing);
            store.close().await;
            outcome
        });

        tokio::select! {
            () = service.ready() => Ok(Self { service: service.clone(), address, stop, running }),
            ended = &mut running => Err(ended?.err().context("the service stopped as it started")?),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Serves until `signal`, or until the service fails.
    pub async fn run_until(self, signal: impl Future<Output = ()>) -> anyhow::Result<()> {
        self.stop.run_until_cancelled(signal).await;
        self.stop().await
    }

    pub async fn stop(self) -> anyhow::Result<()> {
        self.stop.cancel();
        self.running.await?
    }
}
