//! Bounding the memory of replies that their callers do not read.
//!
//! A reply stays in memory until its socket has taken it. When one reader's replies pass the limit,
//! the connections of its oldest are closed. So no call is refused, and no other reader loses one.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use tokio_util::sync::CancellationToken;

use crate::service::Reader;

const BYTES_PER_READER: usize = 128 << 20;
/// A reply up to this size fits in its socket's buffer, and is not counted.
pub const SMALL: u64 = 64 << 10;

/// The large replies that are still being sent to each reader, oldest first.
#[derive(Default)]
pub struct UnreadReplies(Mutex<HashMap<Reader, VecDeque<Unread>>>);

struct Unread {
    bytes: usize,
    /// It closes the connection, and is gone once the reply has been sent.
    hang_up: Weak<CancellationToken>,
}

struct CountedBytes {
    bytes: Bytes,
    _hang_up: Arc<CancellationToken>,
}

impl AsRef<[u8]> for CountedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl UnreadReplies {
    /// The reply counts against the reader that it names in an extension, or else against `peer`. A
    /// stream is not counted, since it is made only as fast as it is read.
    pub async fn count(&self, response: &mut Response, peer: Reader, hang_up: &CancellationToken) {
        if response.body().size_hint().exact().is_none_or(|bytes| bytes <= SMALL) {
            return;
        }
        let bytes = axum::body::to_bytes(std::mem::take(response.body_mut()), usize::MAX).await;
        let bytes = bytes.expect("a body of known size is in memory");
        let hang_up = Arc::new(hang_up.clone());
        let reader = response.extensions_mut().remove().unwrap_or(peer);
        self.add(reader, Unread { bytes: bytes.len(), hang_up: Arc::downgrade(&hang_up) });
        let counted = CountedBytes { bytes, _hang_up: hang_up };
        *response.body_mut() = Body::from(Bytes::from_owner(counted));
    }

    fn add(&self, reader: Reader, reply: Unread) {
        let mut readers = self.0.lock().expect("counting bytes does not panic");
        readers.retain(|_, replies| {
            replies.retain(|reply| reply.hang_up.strong_count() > 0);
            !replies.is_empty()
        });
        let replies = readers.entry(reader).or_default();
        let mut bytes = reply.bytes + replies.iter().map(|reply| reply.bytes).sum::<usize>();
        while bytes > BYTES_PER_READER
            && let Some(oldest) = replies.pop_front()
        {
            bytes -= oldest.bytes;
            oldest.hang_up.upgrade().inspect(|hang_up| hang_up.cancel());
        }
        replies.push_back(reply);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reader_over_the_limit_loses_only_its_own_oldest_unsent_reply() {
        let unread = UnreadReplies::default();
        let half = Bytes::from(vec![0; BYTES_PER_READER / 2]);
        let reply_to = async |host: u8| {
            let mut response = Response::new(Body::from(half.clone()));
            let hang_up = CancellationToken::new();
            unread.count(&mut response, Reader::Peer([127, 0, 0, host].into()), &hang_up).await;
            (response, hang_up)
        };
        let another = reply_to(2).await;
        let (_, sent) = reply_to(1).await;
        let (oldest, middle) = (reply_to(1).await, reply_to(1).await);
        assert!(!oldest.1.is_cancelled());
        let latest = reply_to(1).await;
        let connections = [&another.1, &sent, &oldest.1, &middle.1, &latest.1];
        assert_eq!(connections.map(|it| it.is_cancelled()), [false, false, true, false, false]);
    }
}
