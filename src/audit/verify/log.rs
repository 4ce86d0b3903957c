//! Verifying the whole log, as `evenhand verify` does.

use super::log_checker::{Damage, Findings, LogChecker};
use crate::cluster::{AuditRow, Seq};
use crate::store::{ExpectedRows, Head, LogEntry, Store, StoreError};

/// What a sound log was found to hold.
pub struct Verdict {
    pub head: Head,
    pub cycles: u64,
    pub preemptions: u64,
    pub audit_rows: u64,
}

/// Checks the chain, replays it, has the checker judge every cycle, and compares the audit tables.
/// The first fault ends it, as [`StoreError::Damaged`]. The log must hold each of `expected`.
pub async fn verify_log(
    store: &Store,
    expected: &[Head],
    progress: impl Fn(Seq),
) -> Result<Verdict, StoreError> {
    let mut verifier =
        Verifier { store, expected, head: Head::default(), judge: LogChecker::new(), progress };
    let mut rows = ExpectedRows::default();
    verifier.check_to_end(|audit_row| rows.add(audit_row)).await?;
    let mut discrepancies = store.compare(rows, verifier.head.seq).await?;
    verifier.check_to_end(|audit_row| discrepancies.accept_later_row(audit_row)).await?;

    let Verifier { head, judge, .. } = verifier;
    if let Some(lost) = expected.iter().find(|expected| expected.seq > head.seq) {
        let why =
            format!("it is missing, and event {} was expected: the log has been cut", lost.seq);
        return Err(StoreError::damaged(head.seq + 1, why));
    }
    if let Some((seq, why)) = discrepancies.first() {
        return Err(StoreError::damaged(seq, why));
    }
    let Findings { cycles, preemptions, .. } = judge.findings;
    Ok(Verdict { head, cycles, preemptions, audit_rows: discrepancies.rows })
}

struct Verifier<'a, P> {
    store: &'a Store,
    expected: &'a [Head],
    head: Head,
    judge: LogChecker,
    progress: P,
}

impl<P: Fn(Seq)> Verifier<'_, P> {
    /// Checks events until the end of the log, which may grow meanwhile.
    async fn check_to_end(&mut self, mut each: impl FnMut(&AuditRow)) -> Result<(), StoreError> {
        loop {
            let page = self.store.entries(self.head.seq, Seq::MAX).await?;
            page.items.iter().try_for_each(|entry| self.check(entry))?;
            if page.next.is_none() {
                self.judge.flush()?;
            }
            self.judge.audit_rows.drain(..).for_each(|audit_row| each(&audit_row));
            (self.progress)(self.head.seq);
            if page.next.is_none() {
                return Ok(());
            }
        }
    }

    fn check(&mut self, entry: &LogEntry) -> Result<(), StoreError> {
        self.head.follow(entry)?;
        if let Some(other) =
            self.expected.iter().find(|it| it.seq == entry.seq && it.hash != entry.hash)
        {
            let why = format!(
                "its hash is {}, not the expected {}: the log has been rewritten, here or earlier",
                entry.hash, other.hash
            );
            return Err(StoreError::damaged(entry.seq, why));
        }
        let event = entry.event()?;
        let (app, node) = event.subjects();
        if (app.map(|app| &**app), node.map(|node| &**node))
            != (entry.app.as_deref(), entry.node.as_deref())
        {
            return Err(StoreError::damaged(
                entry.seq,
                "its app or node column is not what its data says",
            ));
        }
        self.judge.push(entry.at(), event)?;
        match self.judge.findings.violations.first() {
            Some(it) => Err(StoreError::damaged(
                it.seq,
                format!("it breaks the rule {:?}: {}", it.rule, it.text),
            )),
            None => Ok(()),
        }
    }
}

impl From<Damage> for StoreError {
    fn from(damage: Damage) -> Self {
        Self::damaged(damage.seq, damage.why)
    }
}
