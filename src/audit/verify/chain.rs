//! Verifying the entries of a log as they come, from wherever they are read.

use super::log_checker::{Damage, Depth, Findings, LogChecker};
use crate::cluster::{AuditRow, Event};
use crate::store::{Head, LogEntry, StoreError};

/// Checks the hashes, replays the events and has the checker judge every cycle. The first fault is
/// a [`StoreError::Damaged`], after which it is of no further use.
pub struct ChainVerifier<'a> {
    /// The log must hold each of these.
    expected: &'a [Head],
    head: Head,
    judge: LogChecker,
}

impl<'a> ChainVerifier<'a> {
    pub fn new(expected: &'a [Head], depth: Depth) -> Self {
        Self { expected, head: Head::default(), judge: LogChecker::to_depth(depth) }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// Checks the next entry, and shows its event to `inspect` before it is judged.
    pub fn push(
        &mut self,
        entry: &LogEntry,
        inspect: impl FnOnce(&Event) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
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
        inspect(&event)?;
        self.judge.push(entry.at(), event)?;
        match self.judge.findings.violations.first() {
            Some(it) => Err(StoreError::damaged(
                it.seq,
                format!("it breaks the rule {:?}: {}", it.rule, it.text),
            )),
            None => Ok(()),
        }
    }

    /// Applies the events that are held back. Call it only at the end of the log.
    pub(super) fn flush(&mut self) -> Result<(), StoreError> {
        Ok(self.judge.flush()?)
    }

    /// Takes what the events so far have yielded for the audit tables.
    pub fn take_audit_rows(&mut self) -> Vec<AuditRow> {
        std::mem::take(&mut self.judge.audit_rows)
    }

    /// Ends the log here.
    pub fn finish(mut self) -> Result<Verdict, StoreError> {
        self.flush()?;
        if let Some(lost) = self.expected.iter().find(|expected| expected.seq > self.head.seq) {
            let why =
                format!("it is missing, and event {} was expected: the log has been cut", lost.seq);
            return Err(StoreError::damaged(self.head.seq + 1, why));
        }
        Ok(Verdict { head: self.head, findings: self.judge.findings, audit_rows: None })
    }
}

/// What a sound log was found to hold.
pub struct Verdict {
    pub head: Head,
    pub findings: Findings,
    /// How many rows of the audit tables were compared, if the tables were read.
    pub audit_rows: Option<u64>,
}

impl From<Damage> for StoreError {
    fn from(damage: Damage) -> Self {
        Self::damaged(damage.seq, damage.why)
    }
}
