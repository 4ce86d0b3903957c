//! Compares the names and amounts in an audit record with those of the model.

use super::quantities::{Threshold, approx_eq};
use super::{Entity, Model};
use crate::cluster::{Name, Portion, Totals};

impl Entity<'_> {
    pub fn is_named(&self, queue: &str, app: Option<&Name>) -> bool {
        self.queue == queue && self.app == app.map(|app| &**app)
    }
}

impl Model<'_> {
    pub fn totals_agree(&self, recorded: &Totals, amounts: &[i64], over: &Threshold) -> bool {
        let recorded = recorded.iter().map(|(name, &amount)| (name.clone(), amount as f64));
        let truth =
            over.0.iter().zip(amounts).map(|(threshold, &amount)| threshold.map(|_| amount as f64));
        self.portion_agrees(&recorded.collect(), &Threshold(truth.collect()))
    }

    /// A name that is missing on either side is zero.
    pub fn portion_agrees(&self, recorded: &Portion, truth: &Threshold) -> bool {
        let counts =
            |name: &str| truth.counted().any(|(resource, _)| self.resources[resource] == name);
        let recorded_amount =
            |resource: usize| recorded.get(self.resources[resource]).copied().unwrap_or(0.0);
        recorded.iter().all(|(name, &amount)| amount == 0.0 || counts(name))
            && truth
                .counted()
                .all(|(resource, amount)| approx_eq(recorded_amount(resource), amount))
    }
}
