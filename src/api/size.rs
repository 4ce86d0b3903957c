//! Keeping a reply to a size that no caller can grow.

use std::io;

use serde::Serialize;

use crate::store::take_within;

/// A list inside an object ends with the item that takes its JSON past this size.
const INNER_LIST_BYTES: usize = 1 << 20;

/// The first of `items`, as many as a list inside an object may have.
pub fn first_that_fit<T: Serialize>(items: impl Iterator<Item = T>) -> Vec<T> {
    take_within(items, INNER_LIST_BYTES, json_bytes)
}

pub fn json_bytes(item: &impl Serialize) -> usize {
    let mut count = ByteCount(0);
    serde_json::to_writer(&mut count, item).expect("a view is plain data");
    count.0
}

struct ByteCount(usize);

impl io::Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
