//! Reading one container's output from where the last reading stopped.

use std::io::{self, Write};

use reqwest::StatusCode;

use crate::api::{ContainerView, OutputStream};
use crate::client::{Client, Error};
use crate::cluster::EndCause;

#[derive(Default)]
pub struct Tail {
    /// How much of each stream has been read.
    offsets: [u64; 2],
}

impl Tail {
    /// Hands what is new to `show`. It stops at the size that it first sees, or it might never get
    /// past the `stdout` of a job that writes without a pause.
    pub async fn catch_up(
        &mut self,
        client: &Client,
        container: &ContainerView,
        mut show: impl FnMut(OutputStream, &[u8]) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        if container.cause == Some(EndCause::StartTimeout) {
            return Ok(());
        }
        for (stream, offset) in OutputStream::BOTH.into_iter().zip(&mut self.offsets) {
            let mut size = u64::MAX;
            while *offset < size {
                let chunk = client.output(&container.id, stream, *offset).await?;
                (*offset, size) = (chunk.end(), size.min(chunk.size));
                if chunk.data.is_empty() {
                    break;
                }
                show(stream, &chunk.data)?;
            }
        }
        Ok(())
    }
}

/// Writes to the same stream of this process.
pub fn pass_on(stream: OutputStream, bytes: &[u8]) -> io::Result<()> {
    match stream {
        OutputStream::Stdout => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
        OutputStream::Stderr => io::stderr().write_all(bytes),
    }
}

/// Why a node gave no output, if that is what went wrong. Other containers may still have theirs.
pub fn trouble_on_node(error: &anyhow::Error) -> Option<&str> {
    match error.downcast_ref()? {
        Error::Refused {
            status: StatusCode::GONE | StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT,
            detail,
            ..
        } => Some(detail),
        _ => None,
    }
}
