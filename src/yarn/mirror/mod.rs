//! A live YARN cluster as the source of a mirror. Each look polls the ResourceManager, and builds the
//! observed state from its replies.

mod observed;
mod picture;
mod poll;
mod replies;
mod rm_client;

use std::sync::Arc;

use self::observed::ObservedState;
pub use self::poll::ResourceManagers;
use crate::mirror::{Picture, Source, Warnings};

pub struct YarnCluster {
    resource_managers: ResourceManagers,
    last: Arc<ObservedState>,
}

impl YarnCluster {
    pub fn new(resource_managers: ResourceManagers) -> Self {
        Self { resource_managers, last: Arc::default() }
    }
}

impl Source for YarnCluster {
    async fn look(
        &mut self,
        warnings: &mut Warnings,
    ) -> anyhow::Result<(String, Arc<dyn Picture>)> {
        let replies = self.resource_managers.poll().await?;
        let source = replies.source.to_string();
        self.last = Arc::new(ObservedState::of(replies, &self.last, warnings));
        Ok((source, self.last.clone()))
    }
}
