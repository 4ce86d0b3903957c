//! Calls about apps, their requests and their containers.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::api::{
    AppView, CallerView, ContainerView, Explanations, Named, PriorityChange, Submission,
};
use crate::client::error::Result;
use crate::client::json::PAGE;
use crate::client::transport::Client;
use crate::cluster::{AppForm, Name, RequestSpec};
use crate::explain::Explanation;

impl Client {
    pub async fn caller(&self) -> Result<CallerView> {
        self.read(self.get(&["caller"])?).await
    }

    /// Registers an app and makes its requests, all or nothing.
    pub async fn submit(
        &self,
        id: &Name,
        app: &(impl Clone + Into<AppForm>),
        requests: &BTreeMap<Name, RequestSpec>,
    ) -> Result<()> {
        let submission = Submission {
            id: Some(id.clone()),
            app: app.clone().into(),
            requests: requests.clone(),
        };
        self.post::<IgnoredAny>(&["apps"], &submission).await.map(drop)
    }

    pub async fn put_app(&self, id: &str, app: &impl Serialize) -> Result<()> {
        self.send(self.request(Method::PUT, &["apps", id])?.json(app)).await.map(drop)
    }

    pub async fn put_priority(&self, id: &str, priority: i32) -> Result<AppView> {
        let put = self.request(Method::PUT, &["apps", id, "priority"])?;
        self.read(put.json(&PriorityChange { priority })).await
    }

    pub async fn put_request(&self, app: &str, id: &str, request: &RequestSpec) -> Result<()> {
        let put = self.request(Method::PUT, &["apps", app, "requests", id])?;
        self.send(put.json(request)).await.map(drop)
    }

    #[cfg(feature = "kubernetes")]
    pub async fn withdraw_request(&self, app: &str, id: &str) -> Result<()> {
        self.send(self.request(Method::DELETE, &["apps", app, "requests", id])?).await.map(drop)
    }

    pub async fn finish_app(&self, id: &str, with_grace: bool) -> Result<()> {
        let delete = self.request(Method::DELETE, &["apps", id])?;
        self.send(delete.query(&[("grace", with_grace)])).await.map(drop)
    }

    pub async fn app(&self, id: &str) -> Result<Option<AppView>> {
        self.find(&["apps", id]).await
    }

    /// Fills in what the service cut from a large app.
    pub async fn complete(&self, app: &mut AppView) -> Result<()> {
        let Some(omitted) = app.omitted.take() else { return Ok(()) };
        if omitted.requests > 0 {
            app.requests =
                self.list(|| self.get(&["apps", &app.id, "requests"]), None, usize::MAX).await?;
        }
        if omitted.containers > 0 {
            app.containers =
                self.list(|| self.get(&["apps", &app.id, "containers"]), None, usize::MAX).await?;
        }
        Ok(())
    }

    /// The `count` apps that pass `filters` and were registered last, oldest first.
    pub async fn latest_apps(
        &self,
        count: usize,
        finished: bool,
        filters: &impl Serialize,
    ) -> Result<Vec<AppView>> {
        let request = || Ok(self.get(&["apps"])?.query(&[("finished", finished)]).query(filters));
        self.latest(request, count).await
    }

    /// Why the app's oldest `most` pending requests wait, and how many it has in all.
    pub async fn explain(&self, app: &str, most: usize) -> Result<(Vec<Explanation>, usize)> {
        let (mut waits, mut cursor) = (Vec::new(), None);
        loop {
            let limit = (most - waits.len()).min(PAGE as usize);
            let request = self.get(&["apps", app, "explain"])?.query(&[("limit", limit)]);
            let page: Explanations = self.read(request.query(&[("cursor", cursor)])).await?;
            let total = page.total();
            waits.extend(page.requests);
            cursor = page.next;
            if cursor.is_none() || waits.len() >= most {
                return Ok((waits, total));
            }
        }
    }

    pub async fn container(&self, id: &str) -> Result<Option<ContainerView>> {
        self.find(&["containers", id]).await
    }

    pub async fn named(&self, name: &str) -> Result<Option<Named>> {
        self.find(&["names", name]).await
    }

    /// The app's last `count` ended containers, oldest first.
    pub async fn ended_containers(&self, app: &str, count: usize) -> Result<Vec<ContainerView>> {
        self.latest(|| self.get(&["apps", app, "ended-containers"]), count).await
    }
}
