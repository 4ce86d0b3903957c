//! Finds the active ResourceManager, and reads its nodes, apps and containers.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::StatusCode;
use url::Url;

use super::replies::{App, Apps, Attempts, Container, Containers, Node, Nodes};
use super::rm_client::{CallError, Credentials, RmClient, read_headers};

/// How many calls may be under way at once.
const CONCURRENCY: usize = 8;
/// A whole poll may take this many times as long as one call.
const POLL_TIMEOUT_IN_CALLS: u32 = 10;

/// The replies of one poll. Each is from a slightly different moment.
pub struct PollReplies {
    pub source: Url,
    pub nodes: Vec<Node>,
    pub apps: Vec<(App, ContainerListing)>,
}

/// The result of asking for an app's containers.
pub enum ContainerListing {
    Listed {
        containers: Vec<Container>,
        master: Option<String>,
    },
    /// The ResourceManager has forgotten the app since it listed it.
    Gone,
    /// Hadoop is older than 2.9.
    Unsupported,
    Unavailable(String),
}

pub struct ResourceManagers {
    /// The ResourceManagers that the user named. The one that answered last comes first.
    named: Vec<RmClient>,
    user: Option<String>,
    /// This file is read before each poll, so that a cookie or a token can be renewed.
    headers: Option<PathBuf>,
    timeout: Duration,
}

impl ResourceManagers {
    pub fn new(
        addresses: Vec<Url>,
        user: Option<String>,
        headers: Option<PathBuf>,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let named = addresses.into_iter().map(|address| RmClient::new(address, timeout));
        headers.as_deref().map(read_headers).transpose()?;
        Ok(Self { named: named.collect::<Result<_, _>>()?, user, headers, timeout })
    }

    pub(super) async fn poll(&mut self) -> anyhow::Result<PollReplies> {
        let (active, nodes) = self.find_active().await?;
        let timeout = self.timeout * POLL_TIMEOUT_IN_CALLS;
        let apps =
            tokio::time::timeout(timeout, apps(&active)).await.unwrap_or(Err(CallError::TimedOut));
        let apps = apps.map_err(|error| anyhow!("{} {error}", active.base))?;
        Ok(PollReplies { source: active.base, nodes, apps })
    }

    /// Only the active one answers with its nodes. An address that a standby names is tried last,
    /// and without credentials.
    async fn find_active(&mut self) -> anyhow::Result<(RmClient, Vec<Node>)> {
        let headers = self.headers.as_deref().map(read_headers).transpose()?.unwrap_or_default();
        let credentials = Credentials { user: self.user.clone(), headers };
        let mut errors = Vec::new();
        let mut suggested = None;
        for index in 0..self.named.len() {
            self.named[index].credentials = credentials.clone();
            match nodes(&self.named[index]).await {
                Ok(nodes) => {
                    self.named.rotate_left(index);
                    return Ok((self.named[0].clone(), nodes));
                }
                Err(error) => {
                    errors.push(format!("{} {error}", self.named[index].base));
                    if let CallError::Standby(Some(active)) = error {
                        suggested = Some(*active);
                    }
                }
            }
        }
        if let Some(base) = suggested.filter(|base| self.named.iter().all(|it| it.base != *base)) {
            let active = RmClient::new(base, self.timeout).context("cannot follow a redirect")?;
            match nodes(&active).await {
                Ok(nodes) => return Ok((active, nodes)),
                Err(error) => errors.push(format!(
                    "{}, which is sent no credentials until --resource-manager names it, {error}",
                    active.base
                )),
            }
        }
        bail!("{}", errors.join("; "))
    }
}

async fn nodes(rm: &RmClient) -> Result<Vec<Node>, CallError> {
    // The query does not filter by state, since older releases refuse a state that they lack.
    let nodes = rm.get(&["nodes"], &[]).await?.map(Nodes::items).unwrap_or_default();
    Ok(nodes.into_iter().filter(Node::is_live).collect())
}

async fn apps(active: &RmClient) -> Result<Vec<(App, ContainerListing)>, CallError> {
    let apps = active.get(&["apps"], &[("states", "ACCEPTED,RUNNING")]).await?;
    let mut apps = apps.map(Apps::items).unwrap_or_default();
    apps.retain(App::is_live);
    let listed = stream::iter(apps).map(async |app| match listing(active, &app).await {
        Ok(listing) => Ok((app, listing)),
        // These say nothing about the app: the ResourceManager has gone, or has stood down.
        Err(error @ (CallError::Unreachable(_) | CallError::Standby(_))) => Err(error),
        Err(error) => {
            Ok((app, ContainerListing::Unavailable(format!("the ResourceManager {error}"))))
        }
    });
    listed.buffer_unordered(CONCURRENCY).try_collect().await
}

async fn listing(active: &RmClient, app: &App) -> Result<ContainerListing, CallError> {
    if !app.has_containers() {
        return Ok(ContainerListing::Listed { containers: Vec::new(), master: None });
    }
    let attempts = match active.get(&["apps", &app.id, "appattempts"], &[]).await {
        Err(CallError::Refused(StatusCode::NOT_FOUND)) => return Ok(ContainerListing::Gone),
        reply => reply?.map(Attempts::items).unwrap_or_default(),
    };
    let latest = attempts.into_iter().max_by_key(|attempt| attempt.id).unwrap_or_default();
    let Some(attempt) = latest.app_attempt_id else {
        return Ok(ContainerListing::Unsupported);
    };
    let path = ["apps", &app.id, "appattempts", &attempt, "containers"];
    let mut containers = active.get(&path, &[]).await?.map(Containers::items).unwrap_or_default();
    containers.retain(Container::is_live);
    Ok(ContainerListing::Listed { containers, master: latest.container_id })
}
