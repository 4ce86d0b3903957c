//! Answering the reads of output that the service passes on.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;

use tracing::warn;

use crate::agent::layout::Layout;
use crate::api::{OutputChunk, OutputDelivery, OutputRead};
use crate::client::Client;
use crate::cluster::Name;

/// Returns once no reader waits. After a failure, the next heartbeat's reply asks again.
pub async fn deliver(client: Client, node: Name, layout: Layout) {
    let exchange = async {
        let mut delivery = OutputDelivery::default();
        while let Some(read) = client.deliver_output(&node, &delivery).await? {
            let layout = layout.clone();
            // A slow disk must not hold up the heartbeats.
            delivery = tokio::task::spawn_blocking(move || answer(&layout, &read)).await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = exchange.await {
        warn!("cannot deliver output: {error}");
    }
}

fn answer(layout: &Layout, read: &OutputRead) -> OutputDelivery {
    let (chunk, error) = match chunk(layout, read) {
        Ok(chunk) => (Some(chunk), None),
        Err(error) if error.kind() == ErrorKind::NotFound => (None, None),
        Err(error) => (None, Some(error.to_string())),
    };
    OutputDelivery { read: Some(read.id), chunk, error }
}

fn chunk(layout: &Layout, read: &OutputRead) -> io::Result<OutputChunk> {
    let folder = match read.index {
        Some(index) => layout.output(&read.app, index, &read.container),
        None => layout.find_output(&read.app, &read.container)?,
    };
    // A job that took a lease on its file could otherwise hold up every reader of this node.
    let path = folder.join(read.stream.name());
    let mut file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    let size = file.metadata()?.len();
    // A job empties its stream by opening `/dev/stdout` anew, and then writes from the start.
    let offset = if read.offset > size { 0 } else { read.offset };
    file.seek(SeekFrom::Start(offset))?;
    let mut data = Vec::new();
    file.take((size - offset).min(read.limit.into())).read_to_end(&mut data)?;
    Ok(OutputChunk { offset, data, size })
}
