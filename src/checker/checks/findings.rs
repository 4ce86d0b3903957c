//! Collects the violations of one cycle.

use crate::checker::Rule;
use crate::checker::violation::Violation;
use crate::cluster::Seq;

pub struct Findings {
    /// The event that is being checked.
    pub seq: Seq,
    pub violations: Vec<Violation>,
}

impl Findings {
    pub fn report(&mut self, rule: Rule, text: String) {
        self.violations.push(Violation { seq: self.seq, rule, text });
    }

    pub fn require(&mut self, holds: bool, rule: Rule, otherwise: impl FnOnce() -> String) {
        if !holds {
            self.report(rule, otherwise());
        }
    }
}
