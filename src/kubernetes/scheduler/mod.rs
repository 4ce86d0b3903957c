//! Schedules pods as the service decides: it is an app to the service for each owner of pods, and an
//! agent for each node.
//!
//! Nothing is kept but in the two servers. A pod's container has an id that follows from the pod, so a
//! new term of the lease lists the cluster, reads back what the service has, and carries on. Three
//! things keep an adapter whose term has ended, and which does not know yet, from doing harm:
//!
//! - Its heartbeats have a lower `seq` than those of the next term, and are refused.
//! - A binding names the pod's version, and the next term begins by writing to every waiting pod.
//! - A deletion names the pod's uid, and is made only on an order to kill, which is never taken back.

mod batches;
mod books;
mod errands;
mod heartbeats;
mod lease;
mod orders;
mod pod_api;
mod reasons;
mod requests;
mod state;

use std::convert::Infallible;
use std::time::Duration;

use anyhow::ensure;

use self::books::Books;
use self::errands::Errands;
use self::lease::{Lease, Term};
use self::pod_api::PodApi;
use self::state::Scheduler;
use super::objects::Whose;
use super::view::{Connection, Watches};
use crate::client::Client;

/// How long the watches are followed between two steps.
const STEP: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

pub struct Options {
    pub service: Client,
    pub connection: Connection,
    pub scheduler_name: String,
    /// Where the links in Events lead.
    pub console: url::Url,
}

/// Runs until `stop`, or until something is wrong that waiting will not mend.
pub async fn schedule(options: Options, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
    let lease = Lease::new(&options.connection, &options.scheduler_name);
    let serve_terms = async {
        loop {
            let term = lease.acquire().await;
            tracing::info!("scheduling the pods of {}", options.scheduler_name);
            // The lease comes first, so that a process which wakes up late does nothing more.
            tokio::select! {
                biased;
                () = lease.keep(&term) => tracing::warn!("the lease is lost, so this adapter stands by"),
                Err(fatal) = serve(&options, &term) => break fatal,
            }
        }
    };
    let result = tokio::select! {
        fatal = serve_terms => Err(fatal),
        () = stop => Ok(()),
    };
    lease.release().await;
    result
}

async fn serve(options: &Options, term: &Term) -> anyhow::Result<Infallible> {
    let whose = Whose::OfScheduler(options.scheduler_name.clone());
    let (mut watches, view) = Watches::start(&options.connection, whose).await;
    let (errands, run_errands) = Errands::new();
    let mut scheduler = Scheduler::new(
        options.service.clone(),
        PodApi::new(&options.connection, options.console.clone()),
        term,
        view,
        errands,
    );
    if term.has_predecessor() {
        scheduler.fence_waiting_pods().await;
    }
    let steps = async {
        let mut last_error = String::new();
        loop {
            let Err(error) = follow_service(&mut scheduler, &mut watches).await;
            let is_transient = error.downcast_ref().is_some_and(crate::client::Error::is_transient);
            if !is_transient {
                break Err(error);
            } else if std::mem::replace(&mut last_error, error.to_string()) != last_error {
                tracing::warn!("{error}; waiting for it");
            }
            watches.follow(&mut scheduler.view, RETRY).await;
        }
    };
    tokio::select! {
        ended = steps => ended,
        () = run_errands => unreachable!("the scheduler keeps its errands open"),
    }
}

/// A call that fails may have had its effect or not, so the books are read anew after any.
async fn follow_service(
    scheduler: &mut Scheduler,
    watches: &mut Watches,
) -> anyhow::Result<Infallible> {
    let caller = scheduler.service.caller().await?;
    ensure!(
        caller.role == "admin",
        "the adapter needs an admin's token, and has the role {}",
        caller.role
    );
    let books = Books::read(&scheduler.service).await?;
    scheduler.open_books(books);
    loop {
        scheduler.take_changes();
        scheduler.sync_requests().await?;
        scheduler.send_heartbeats().await?;
        scheduler.tell_reasons();
        watches.follow(&mut scheduler.view, STEP).await;
    }
}
