//! Passing reads of output to nodes, and their answers back. Nothing here is logged or stored.
//!
//! A node listens on no port. Its heartbeat's reply says that a read waits, and it then fetches and
//! answers reads until there are none.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use tokio::sync::{oneshot, watch};
use tokio::time::timeout;
use uuid::Uuid;

use crate::api::{OutputDelivery, OutputRead};
use crate::cluster::Name;

/// A node's call is held this long for another read, so that only a reader's first read waits for a
/// heartbeat.
const LINGER: Duration = Duration::from_secs(2);

/// The reads that wait for each node, oldest first. A node that has none has no entry.
type Queues = HashMap<Name, VecDeque<Waiting>>;

#[derive(Default)]
pub struct OutputRelay(watch::Sender<Queues>);

struct Waiting {
    read: OutputRead,
    reader: oneshot::Sender<OutputDelivery>,
}

/// Takes a read back when its reader stops waiting.
struct Withdrawal<'a> {
    relay: &'a OutputRelay,
    node: &'a Name,
    read: Uuid,
}

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.relay.remove(self.node, self.read);
    }
}

impl OutputRelay {
    /// Waits for the node's answer, for as long as the caller cares to.
    pub async fn ask(&self, node: &Name, read: OutputRead) -> OutputDelivery {
        let (reader, answer) = oneshot::channel();
        let _withdrawal = Withdrawal { relay: self, node, read: read.id };
        self.0.send_modify(|queues| {
            queues.entry(node.clone()).or_default().push_back(Waiting { read, reader });
        });
        answer.await.expect("a read leaves its queue only with an answer, or with its reader")
    }

    pub fn has_reads_for(&self, node: &Name) -> bool {
        self.0.borrow().contains_key(node)
    }

    /// An answer is dropped unless its read waits for this very node.
    pub fn deliver(&self, node: &Name, delivery: OutputDelivery) {
        if let Some(waiting) = delivery.read.and_then(|read| self.remove(node, read)) {
            _ = waiting.reader.send(delivery);
        }
    }

    /// A read is repeated until it is answered, so a lost reply does no harm.
    pub async fn next_for(&self, node: &Name) -> Option<OutputRead> {
        let mut queues = self.0.subscribe();
        let queues =
            timeout(LINGER, queues.wait_for(|it| it.contains_key(node))).await.ok()?.ok()?;
        queues[node].front().map(|waiting| waiting.read.clone())
    }

    fn remove(&self, node: &Name, read: Uuid) -> Option<Waiting> {
        let mut removed = None;
        self.0.send_if_modified(|queues| {
            let Some(queue) = queues.get_mut(node) else { return false };
            removed =
                queue.iter().position(|it| it.read.id == read).and_then(|it| queue.remove(it));
            if queue.is_empty() {
                queues.remove(node);
            }
            // No waiting node gains anything from a removal, so none is woken.
            false
        });
        removed
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::api::OutputStream;

    #[test]
    fn a_read_whose_reader_has_gone_is_forgotten() {
        let (relay, node) = (OutputRelay::default(), Name::known("n1"));
        let read = OutputRead {
            id: Uuid::new_v4(),
            container: Name::known("c1"),
            app: Name::known("etl"),
            index: None,
            stream: OutputStream::Stdout,
            offset: 0,
            limit: 1,
        };
        let mut asking = Box::pin(relay.ask(&node, read));
        assert!((&mut asking).now_or_never().is_none() && relay.has_reads_for(&node));
        drop(asking);
        assert!(!relay.has_reads_for(&node));
    }
}
