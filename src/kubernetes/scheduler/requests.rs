//! Keeps the service's apps and requests in step with the pods.

use futures_util::{Stream, StreamExt, stream};

use super::batches::{Batch, fresh};
use super::books::{App, Entry, Unit, workload_of};
use super::state::Scheduler;
use crate::api::ProblemCode;
use crate::client::{Client, Error};
use crate::cluster::Name;
use crate::kubernetes::mapping::Workload;
use crate::kubernetes::objects::Pod;

/// A step takes no more pods than this, so that a burst holds up no heartbeat.
const PODS_PER_STEP: usize = 1_000;
pub(super) const CALLS_AT_ONCE: usize = 64;

impl Scheduler {
    pub async fn sync_requests(&mut self) -> Result<(), Error> {
        let pods: Vec<_> =
            std::iter::from_fn(|| self.unsynced.pop_first()).take(PODS_PER_STEP).collect();
        for pod in &pods {
            if self.is_outdated(pod) {
                self.forget(pod);
            }
        }
        self.withdraw_unwanted().await?;

        let batches = self.batches(&pods);
        let (service, books) = (&self.service, &self.books);
        let calls = stream::iter(batches).map(async |batch| {
            let is_taken = books.app(&batch.workload.id).is_some();
            (send(service, &batch, is_taken).await, batch)
        });
        for (sent, batch) in calls.buffered(CALLS_AT_ONCE).collect::<Vec<_>>().await {
            match sent {
                Ok(app) => self.enter(app, batch),
                Err(error) => self.note_refusal(error, &batch)?,
            }
        }
        Ok(())
    }

    /// Whether the books have the pod for what it no longer is or wants.
    fn is_outdated(&self, id: &Name) -> bool {
        let entry = self.books.entry(id).filter(|_| !self.binding.contains_key(id));
        let Some(Entry { app, unit }) = entry else { return false };
        let pod = self.view.pods.get(id);
        match (pod, self.demand.want(id), unit) {
            (_, Some(Ok(want)), Some(unit)) if self.books.app(app).is_some_and(|it| it.is_gang) => {
                !want.is_placed_as(&unit.want)
            }
            (Some(pod), Some(Ok(want)), Some(unit)) => {
                *want != unit.want || *Workload::of(pod).id != *workload_of(app)
            }
            _ => {
                let node = pod.and_then(Pod::occupies).and_then(|node| self.view.node(node));
                node.is_none() && !self.is_held(id)
            }
        }
    }

    /// Whether the pod's node has yet to report what became of it.
    fn is_held(&self, pod: &Name) -> bool {
        self.deleted.contains_key(pod)
            || self.view.pods.get(pod).is_some_and(|it| self.books.holds(it))
    }

    pub(super) async fn withdraw_unwanted(&mut self) -> Result<(), Error> {
        let calls = stream::iter(&self.unwanted)
            .map(|(app, request)| self.service.withdraw_request(app, request));
        remove_all(calls).await?;
        self.unwanted.clear();
        Ok(())
    }

    fn enter(&mut self, app: Name, batch: Batch) {
        if batch.app.is_none() {
            let job_uid = batch.workload.job_uid.clone();
            self.books
                .add_app(app.clone(), App { job_uid, is_gang: batch.is_gang(), ..App::default() });
        }
        for (request, spec) in &batch.requests {
            for (index, pod) in (0..).zip(&spec.container_ids) {
                let unit = Unit { request: request.clone(), index, want: batch.wants[pod].clone() };
                self.books.enter(pod.clone(), Entry { app: app.clone(), unit: Some(unit) });
                self.books.app_of(pod).into_iter().for_each(|app| app.requests_made += 1);
            }
        }
        for pod in batch.adopted {
            self.books.enter(pod, Entry { app: app.clone(), unit: None });
        }
    }

    fn note_refusal(&mut self, error: Error, batch: &Batch) -> Result<(), Error> {
        match (&error, &batch.app) {
            (
                Error::Refused { code: ProblemCode::AppFinished | ProblemCode::UnknownId, .. },
                Some(app),
            ) => {
                self.note_app_gone(app);
                self.unsynced.extend(batch.pods().cloned());
            }
            (Error::Refused { detail, .. }, _) if is_about_content(&error) => {
                batch.pods().for_each(|pod| {
                    self.set_back(pod.clone(), format!("Evenhand refuses it: {detail}"))
                });
            }
            _ => return Err(error),
        }
        Ok(())
    }

    /// Finishes the apps that have no pod left, and will get none.
    pub(super) async fn finish_idle_apps(&mut self) -> Result<(), Error> {
        let awaits_pods = |id: &Name| {
            let job = self.books.app(id).and_then(|app| self.view.jobs.get(app.job_uid.as_ref()?));
            job.is_some_and(|job| job.is_active)
                && self.books.current(workload_of(id)).is_some_and(|(it, _)| it == id)
        };
        let ended = self.books.idle.iter().filter(|id| !awaits_pods(id));
        let ended: Vec<_> = ended.take(PODS_PER_STEP).cloned().collect();
        let calls = stream::iter(&ended).map(|app| self.service.finish_app(app, false));
        remove_all(calls).await?;
        ended.iter().for_each(|app| _ = self.books.remove_app(app));
        Ok(())
    }
}

/// Makes calls that remove something, and lets it pass if that is not there.
async fn remove_all(
    calls: impl Stream<Item: Future<Output = Result<(), Error>>>,
) -> Result<(), Error> {
    let results: Vec<_> = calls.buffer_unordered(CALLS_AT_ONCE).collect().await;
    results.into_iter().filter(|it| !it.as_ref().is_err_and(Error::is_unknown_id)).collect()
}

/// Whether the service refuses just this body, and will take others.
pub(super) fn is_about_content(error: &Error) -> bool {
    use ProblemCode::{AppFinished, BodyTooLarge, Differs, Invalid, LimitReached, Overtaken};
    matches!(
        error.code(),
        Some(Invalid | LimitReached | Differs | AppFinished | BodyTooLarge | Overtaken)
    )
}

/// Returns the id of the app.
async fn send(service: &Client, batch: &Batch, is_taken: bool) -> Result<Name, Error> {
    if let Some(app) = &batch.app {
        for (id, request) in &batch.requests {
            service.put_request(app, id, request).await?;
        }
        return Ok(app.clone());
    }
    let mut app = if is_taken { fresh(&batch.workload.id) } else { batch.workload.id.clone() };
    let mut first_refusal = None;
    for form in batch.workload.forms() {
        let mut sent = service.submit(&app, &form, &batch.requests).await;
        if matches!(
            sent.as_ref().map_err(Error::code),
            Err(Some(ProblemCode::AppFinished | ProblemCode::Differs))
        ) {
            app = fresh(&batch.workload.id);
            sent = service.submit(&app, &form, &batch.requests).await;
        }
        match sent {
            Err(error) if error.code() == Some(ProblemCode::Invalid) => {
                _ = first_refusal.get_or_insert(error)
            }
            sent => return sent.map(|()| app),
        }
    }
    Err(first_refusal.expect("a workload has a form"))
}
