//! The calls to the API server, which run beside the heartbeats so that a slow one holds none up.

use futures_util::future::{LocalBoxFuture, join};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::cluster::Name;

/// How many bindings, warnings and deletions are under way at once.
pub const ORDERS_AT_ONCE: usize = 32;
/// Saying why pods wait has a narrow lane of its own, and never delays an order.
const REASONS_AT_ONCE: usize = 2;

/// How an errand ended.
pub enum Done {
    /// The pod is bound to this node, or else here is why it is not.
    Bind(Name, Result<Name, String>),
    /// A warning, or its lifting, was passed on or has failed.
    Warn(Name),
    /// The deletion of this pod failed, and is to be tried again.
    NotStopped(Name),
    Stop,
    /// These pods were told why they wait. Each comes with the name of its last Event.
    Tell(Vec<(Name, Option<String>)>),
    /// The service no longer has this app.
    AppGone(Name, Vec<Name>),
}

type Errand = LocalBoxFuture<'static, Done>;

pub struct Errands {
    orders: UnboundedSender<Errand>,
    reasons: UnboundedSender<Errand>,
    done: UnboundedReceiver<Done>,
}

impl Errands {
    /// The errands run only while the second part is polled, so none outlives the term.
    pub fn new() -> (Self, impl Future<Output = ()>) {
        let (report, done) = unbounded_channel();
        let lane = |at_once| {
            let ((sender, mut errands), report) = (unbounded_channel::<Errand>(), report.clone());
            let results = stream::poll_fn(move |context| errands.poll_recv(context))
                .buffer_unordered(at_once);
            (
                sender,
                results.for_each(move |done| {
                    _ = report.send(done);
                    std::future::ready(())
                }),
            )
        };
        let ((orders, run_orders), (reasons, run_reasons)) =
            (lane(ORDERS_AT_ONCE), lane(REASONS_AT_ONCE));
        (Self { orders, reasons, done }, join(run_orders, run_reasons).map(drop))
    }

    pub fn obey(&self, errand: impl Future<Output = Done> + 'static) {
        _ = self.orders.send(errand.boxed_local());
    }

    pub fn tell(&self, errand: impl Future<Output = Done> + 'static) {
        _ = self.reasons.send(errand.boxed_local());
    }

    pub fn next_done(&mut self) -> Option<Done> {
        self.done.try_recv().ok()
    }
}
