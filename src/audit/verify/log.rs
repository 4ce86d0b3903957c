//! Verifying a whole database, as `evenhand verify` does.

use super::chain::{ChainVerifier, Verdict};
use super::log_checker::Depth;
use crate::cluster::{AuditRow, Event, Seq};
use crate::store::{ExpectedRows, Head, LogEntry, Store, StoreError};

/// Checks the chain, replays it, has the checker judge every cycle, and compares the audit tables.
/// The first fault ends it, as [`StoreError::Damaged`]. The log must hold each of `expected`.
pub async fn verify_log(
    store: &Store,
    expected: &[Head],
    depth: Depth,
    progress: impl Fn(Seq),
) -> Result<Verdict, StoreError> {
    let mut chain = ChainVerifier::new(expected, depth);
    let mut rows = ExpectedRows::default();
    check_to_end(store, &mut chain, &progress, |row| rows.add(row)).await?;
    let mut discrepancies = store.compare(rows, chain.head().seq).await?;
    check_to_end(store, &mut chain, &progress, |row| discrepancies.accept_later_row(row)).await?;

    let verdict = chain.finish()?;
    if let Some((seq, why)) = discrepancies.first() {
        return Err(StoreError::damaged(seq, why));
    }
    Ok(Verdict { audit_rows: Some(discrepancies.rows), ..verdict })
}

/// Checks events until the end of the log, which may grow meanwhile.
async fn check_to_end(
    store: &Store,
    chain: &mut ChainVerifier<'_>,
    progress: &impl Fn(Seq),
    mut each: impl FnMut(&AuditRow),
) -> Result<(), StoreError> {
    loop {
        let page = store.entries(chain.head().seq, Seq::MAX).await?;
        for entry in &page.items {
            chain.push(entry, |event| check_columns(entry, event))?;
        }
        if page.next.is_none() {
            chain.flush()?;
        }
        chain.take_audit_rows().iter().for_each(&mut each);
        progress(chain.head().seq);
        if page.next.is_none() {
            return Ok(());
        }
    }
}

/// The columns by which events are searched are not hashed.
fn check_columns(entry: &LogEntry, event: &Event) -> Result<(), StoreError> {
    let (app, node) = event.subjects();
    let subjects = (app.map(|app| &**app), node.map(|node| &**node));
    if subjects == (entry.app.as_deref(), entry.node.as_deref()) {
        return Ok(());
    }
    Err(StoreError::damaged(entry.seq, "its app or node column is not what its data says"))
}
