//! Running costly reads where they hold up neither heartbeats nor reads of another kind.
//!
//! Each kind has a lane, which runs a few reads at a time on blocking threads. One reader may have
//! only a part of a lane's places, and only half of its threads. A reader's other reads wait behind
//! its own, so readers take turns.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, Weak};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::ServiceError;
use crate::cluster::Name;

/// It takes this many readers to fill a lane.
const READERS_TO_FILL: usize = 8;

/// Whose part of a lane a read counts against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Reader {
    Token(Name),
    /// A caller without a token is known by its address.
    Peer(IpAddr),
}

pub struct Lanes {
    /// Reads of the present state.
    pub state: Lane,
    /// Pages of the log and of the audit tables. They are apart, since the database may hang.
    pub search: Lane,
    /// Rewinds, dry runs, verifications and reports. Each may rebuild a whole state.
    pub history: Lane,
    pub console: Lane,
    pub console_history: Lane,
    pub metrics: Lane,
    /// Reads of output. They hold a place while they wait for a node, and need no thread.
    pub output: Lane,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            state: Lane::new(2, 128),
            search: Lane::new(2, 128),
            history: Lane::new(1, 32),
            console: Lane::new(4, 32),
            console_history: Lane::new(1, 32),
            metrics: Lane::new(1, 32),
            output: Lane::new(0, 32),
        }
    }
}

pub struct Lane {
    threads: Arc<Semaphore>,
    threads_each: usize,
    places_each: usize,
    /// Each reader's part of the threads. Every place that the reader has holds one reference.
    readers: Mutex<HashMap<Reader, Weak<Semaphore>>>,
}

impl Lane {
    fn new(threads: usize, places_each: usize) -> Self {
        Self {
            threads: Arc::new(Semaphore::new(threads)),
            threads_each: threads.div_ceil(2),
            places_each,
            readers: Mutex::default(),
        }
    }

    /// Turns the reader away if its own part of the lane is full, or the whole lane is.
    pub fn admit(&self, reader: &Reader) -> Result<Place, ServiceError> {
        let (place, own, all) = self.enter(reader);
        if own > self.places_each {
            Err(ServiceError::TooManyReads(self.places_each))
        } else if all > self.places_each * READERS_TO_FILL {
            Err(ServiceError::Overloaded)
        } else {
            Ok(place)
        }
    }

    /// A place for a read that it is too late to refuse, such as the reply to a write.
    pub fn admit_anyway(&self, reader: &Reader) -> Place {
        self.enter(reader).0
    }

    /// Also returns how many places the reader now has, and how many all readers have.
    fn enter(&self, reader: &Reader) -> (Place, usize, usize) {
        let mut readers = self.readers.lock().expect("counting places does not panic");
        readers.retain(|_, part| part.strong_count() > 0);
        let known = readers.get(reader).and_then(Weak::upgrade);
        let part = known.unwrap_or_else(|| Arc::new(Semaphore::new(self.threads_each)));
        readers.insert(reader.clone(), Arc::downgrade(&part));
        let (own, all) = (Arc::strong_count(&part), readers.values().map(Weak::strong_count).sum());
        (Place { part, threads: self.threads.clone() }, own, all)
    }
}

/// The right to wait in a lane.
pub struct Place {
    part: Arc<Semaphore>,
    threads: Arc<Semaphore>,
}

impl Place {
    /// Waits for the reader's turn. `read` should get its state itself, so that it holds none while
    /// it waits.
    pub async fn run<T: Send + 'static>(
        self,
        read: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> Result<T, ServiceError> {
        let permits = (self.part.acquire_owned().await, self.threads.acquire_owned().await);
        let runtime = Handle::current();
        let task = tokio::task::spawn_blocking(move || {
            // The task holds the permits, since it goes on even if the caller hangs up.
            let _permits = permits;
            runtime.block_on(read())
        });
        task.await.map_err(|_| ServiceError::Fault)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use tokio::sync::oneshot;

    use super::*;

    fn reader(number: usize) -> Reader {
        Reader::Token(Name::known(&number.to_string()))
    }

    #[test]
    fn a_reader_fills_only_its_own_part_of_a_lane() {
        let lane = Lane::new(1, 2);
        let mut places = Vec::new();
        for reader in (0..READERS_TO_FILL).map(reader) {
            places.extend([lane.admit(&reader).unwrap(), lane.admit(&reader).unwrap()]);
            assert!(matches!(lane.admit(&reader), Err(ServiceError::TooManyReads(2))));
        }
        assert!(matches!(lane.admit(&reader(99)), Err(ServiceError::Overloaded)));
        places.pop();
        assert!(lane.admit(&reader(99)).is_ok());
    }

    #[tokio::test]
    async fn a_newcomer_waits_for_one_read_of_a_busy_reader() {
        let lane = Lane::new(1, 8);
        let order = Arc::new(Mutex::new(Vec::new()));
        let (all_wait, gate) = oneshot::channel();
        let mut gate = Some(gate);
        let reads = [1, 1, 1, 1, 2].map(|number| {
            let (order, gate) = (order.clone(), gate.take());
            lane.admit(&reader(number)).unwrap().run(async move || {
                join_all(gate).await;
                order.lock().unwrap().push(number);
            })
        });
        tokio::join!(join_all(reads), async { all_wait.send(()).unwrap() });
        assert_eq!(*order.lock().unwrap(), [1, 2, 1, 1, 1]);
    }
}
