//! Compares the names and amounts in an audit record with those of the model.

use super::amounts::{Line, agree};
use super::{Entity, World};
use crate::cluster::{Name, Portion, Totals};

impl Entity<'_> {
    pub fn is_named(&self, queue: &str, app: Option<&Name>) -> bool {
        self.queue == queue && self.app == app.map(|app| &**app)
    }
}

impl World<'_> {
    pub fn totals_agree(&self, recorded: &Totals, amounts: &[i64], over: &Line) -> bool {
        let recorded = recorded.iter().map(|(name, &amount)| (name.clone(), amount as f64));
        let truth = over.0.iter().zip(amounts).map(|(line, &amount)| line.map(|_| amount as f64));
        self.portion_agrees(&recorded.collect(), &Line(truth.collect()))
    }

    /// A name that is missing on either side is zero.
    pub fn portion_agrees(&self, recorded: &Portion, truth: &Line) -> bool {
        let counts = |name: &str| truth.counted().any(|(kind, _)| self.kinds[kind] == name);
        let said = |kind: usize| recorded.get(self.kinds[kind]).copied().unwrap_or(0.0);
        recorded.iter().all(|(name, &amount)| amount == 0.0 || counts(name))
            && truth.counted().all(|(kind, amount)| agree(said(kind), amount))
    }
}
