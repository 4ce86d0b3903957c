//! Calls that read a container's output, and that deliver it from its node.

use crate::api::{NextRead, OutputChunk, OutputDelivery, OutputRead, OutputStream};
use crate::client::error::Result;
use crate::client::transport::Client;

impl Client {
    pub async fn output(
        &self,
        container: &str,
        stream: OutputStream,
        offset: u64,
    ) -> Result<OutputChunk> {
        let request = self.get(&["containers", container, "output"])?;
        self.read(request.query(&[("stream", stream)]).query(&[("offset", offset)])).await
    }

    /// Returns the next read that waits for the node.
    pub async fn deliver_output(
        &self,
        node: &str,
        delivery: &OutputDelivery,
    ) -> Result<Option<OutputRead>> {
        Ok(self.post::<NextRead>(&["nodes", node, "output"], delivery).await?.next)
    }
}
