//! [`Service`], the handle that every caller shares with the writer. Each file adds the methods of
//! one kind of call.

mod cycle;
mod heartbeat;
mod history_queries;
mod leadership;
mod mirror;
mod reads;
mod snapshots;
mod writes;

use std::sync::Arc;

use tokio::sync::{mpsc, watch};

pub use self::history_queries::Moment;
use crate::api::MirrorStatus;
use crate::cluster::Cluster;
use crate::service::clock::{Clock, Readings};
use crate::service::grace::GraceTracker;
use crate::service::lanes::Lanes;
use crate::service::liveness::Liveness;
use crate::service::metrics::Metrics;
use crate::service::mode::Mode;
use crate::service::output_relay::OutputRelay;
use crate::service::published::{Leadership, Published};
use crate::service::write::PendingWrite;
use crate::store::Store;

/// This many writes may wait for the writer. More are turned away.
const WAITING_WRITES: usize = 8_192;

pub struct Service {
    pub store: Store,
    pub metrics: Metrics,
    pub lanes: Lanes,
    pub output: OutputRelay,
    pub(in crate::service) clock: Clock,
    pub(in crate::service) grace: GraceTracker,
    pub(in crate::service) liveness: Liveness,
    pub(in crate::service) published: watch::Sender<Published>,
    writes: mpsc::Sender<PendingWrite>,
    /// The past state that was rebuilt last, kept as a cache.
    last_rewound: watch::Sender<Option<Arc<Cluster>>>,
    /// It is `None` unless this is a mirror.
    mirror: Option<watch::Sender<MirrorStatus>>,
}

impl Service {
    /// Also returns the queue from which the writer takes its writes.
    pub(in crate::service) fn new(
        store: Store,
        mode: &Mode,
        readings: Readings,
    ) -> (Arc<Self>, mpsc::Receiver<PendingWrite>) {
        let (writes, queue) = mpsc::channel(WAITING_WRITES);
        let service = Arc::new(Self {
            store,
            metrics: Metrics::default(),
            clock: Clock::new(mode, readings),
            grace: GraceTracker::new(matches!(mode, Mode::Cycling(_))),
            liveness: Liveness::new(matches!(mode, Mode::Manual)),
            published: watch::Sender::new(Published {
                cluster: Arc::new(Cluster::new()),
                leadership: Leadership::Starting,
            }),
            writes,
            lanes: Lanes::default(),
            output: OutputRelay::default(),
            last_rewound: watch::Sender::new(None),
            mirror: matches!(mode, Mode::Mirror).then(watch::Sender::default),
        });
        (service, queue)
    }
}
