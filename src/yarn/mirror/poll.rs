//! Finding the active ResourceManager, and reading all that it knows.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::StatusCode;
use url::Url;

use super::replies::{App, Apps, Attempts, Container, Containers, Node, Nodes};
use super::rm_client::{Connection, Credentials, Miss, read_headers};

/// Calls under way at once.
const CONCURRENCY: usize = 8;
/// A whole poll may take this many times as long as one call.
const CALLS_OF_PATIENCE: u32 = 10;

/// The replies of one poll. Each is from a slightly different moment.
pub struct Snapshot {
    pub source: Url,
    pub nodes: Vec<Node>,
    pub apps: Vec<(App, Listing)>,
}

/// What came of asking for an app's containers.
pub enum Listing {
    Listed {
        containers: Vec<Container>,
        master: Option<String>,
    },
    /// The ResourceManager has forgotten the app since it listed it.
    Gone,
    Unavailable(String),
}

pub struct ResourceManagers {
    /// The last to answer comes first.
    named: Vec<Connection>,
    user: Option<String>,
    /// Read before each poll, so that a cookie or a token can be renewed.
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
        let named = addresses.into_iter().map(|address| Connection::new(address, timeout));
        headers.as_deref().map(read_headers).transpose()?;
        Ok(Self { named: named.collect::<Result<_, _>>()?, user, headers, timeout })
    }

    pub(super) async fn poll(&mut self) -> anyhow::Result<Snapshot> {
        let (active, nodes) = self.find_active().await?;
        let patience = self.timeout * CALLS_OF_PATIENCE;
        let apps = tokio::time::timeout(patience, apps(&active)).await.unwrap_or(Err(Miss::Slow));
        let apps = apps.map_err(|miss| anyhow!("{} {miss}", active.base))?;
        Ok(Snapshot { source: active.base, nodes, apps })
    }

    /// Only the active one answers with its nodes. An address that a standby names is tried last,
    /// and without credentials.
    async fn find_active(&mut self) -> anyhow::Result<(Connection, Vec<Node>)> {
        let headers = self.headers.as_deref().map(read_headers).transpose()?.unwrap_or_default();
        let credentials = Credentials { user: self.user.clone(), headers };
        let (mut misses, mut suggested) = (Vec::new(), None);
        for index in 0..self.named.len() {
            self.named[index].credentials = credentials.clone();
            match nodes(&self.named[index]).await {
                Ok(nodes) => {
                    self.named.rotate_left(index);
                    return Ok((self.named[0].clone(), nodes));
                }
                Err(miss) => {
                    misses.push(format!("{} {miss}", self.named[index].base));
                    if let Miss::Standby(Some(active)) = miss {
                        suggested = Some(*active);
                    }
                }
            }
        }
        if let Some(base) = suggested.filter(|base| self.named.iter().all(|it| it.base != *base)) {
            let active = Connection::new(base, self.timeout).context("cannot follow a redirect")?;
            match nodes(&active).await {
                Ok(nodes) => return Ok((active, nodes)),
                Err(miss) => misses.push(format!(
                    "{}, which is sent no credentials until --resource-manager names it, {miss}",
                    active.base
                )),
            }
        }
        bail!("{}", misses.join("; "))
    }
}

async fn nodes(connection: &Connection) -> Result<Vec<Node>, Miss> {
    // Not filtered by state, since older releases refuse the name of one that they lack.
    let nodes = connection.get(&["nodes"], &[]).await?.map(Nodes::items).unwrap_or_default();
    Ok(nodes.into_iter().filter(Node::is_live).collect())
}

async fn apps(active: &Connection) -> Result<Vec<(App, Listing)>, Miss> {
    let apps = active.get(&["apps"], &[("states", "ACCEPTED,RUNNING")]).await?;
    let mut apps = apps.map(Apps::items).unwrap_or_default();
    apps.retain(App::is_live);
    let listed = stream::iter(apps).map(async |app| match listing(active, &app).await {
        Ok(listing) => Ok((app, listing)),
        // These say nothing about the app: the ResourceManager has gone, or has stood down.
        Err(miss @ (Miss::Unreachable(_) | Miss::Standby(_))) => Err(miss),
        Err(miss) => Ok((app, Listing::Unavailable(format!("the ResourceManager {miss}")))),
    });
    listed.buffer_unordered(CONCURRENCY).try_collect().await
}

async fn listing(active: &Connection, app: &App) -> Result<Listing, Miss> {
    if !app.has_containers() {
        return Ok(Listing::Listed { containers: Vec::new(), master: None });
    }
    let attempts = match active.get(&["apps", &app.id, "appattempts"], &[]).await {
        Err(Miss::Refused(StatusCode::NOT_FOUND)) => return Ok(Listing::Gone),
        reply => reply?.map(Attempts::items).unwrap_or_default(),
    };
    let latest = attempts.into_iter().max_by_key(|attempt| attempt.id).unwrap_or_default();
    let Some(attempt) = latest.app_attempt_id else {
        return Ok(Listing::Unavailable("Hadoop lists containers only from 2.9 on".into()));
    };
    let path = ["apps", &app.id, "appattempts", &attempt, "containers"];
    let mut containers = active.get(&path, &[]).await?.map(Containers::items).unwrap_or_default();
    containers.retain(Container::is_live);
    Ok(Listing::Listed { containers, master: latest.container_id })
}
