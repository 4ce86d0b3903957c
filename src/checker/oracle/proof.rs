//! Holds the checker's own search to what brute force finds.

use super::Expected;
use super::search::Cost;
use crate::checker::checks::CycleCheck;
use crate::checker::model::Request;
use crate::checker::model::sets::Protection;
use crate::checker::proof::{Budget, Search};
use crate::checker::{Finding, PROOF_STEPS};
use crate::cluster::Pass;
use crate::cluster::event::ClaimMade;

impl CycleCheck<'_> {
    /// With nothing to beat, the search must find the cheapest set of each pass up to the claim's.
    /// It must also prove whatever is called optimal.
    pub(super) fn check_proof(&self, request: &Request, made: &ClaimMade) -> Expected {
        let model = &self.model;
        let layouts = request.leads_a_gang().then(|| model.layouts(request.app));
        let last = made.choice.pass.unwrap_or(Pass::KeepFloors);
        for pass in Pass::ALL.into_iter().filter(|&pass| pass <= last) {
            let expected = match &layouts {
                Some(layouts) => model.cheapest_gang_claim((request, pass), layouts, None),
                None => model.cheapest_in(
                    request,
                    &model.candidates(request, Protection::Honoured),
                    pass,
                ),
            };
            let found = Search::cheapest(model, request, pass, None, &mut Budget::new(PROOF_STEPS));
            let found = found.map(|rival| {
                let victims: Vec<_> = rival.victims.iter().collect();
                let cost = model.cost(&victims, rival.cost.level, pass);
                if request.leads_a_gang() { cost.at_any_level() } else { cost }
            });
            let is_tie =
                |(one, other): (Cost, Cost)| !one.undercuts(other) && !other.undercuts(one);
            if found.is_some() != expected.is_some() || !found.zip(expected).is_none_or(is_tie) {
                return Err(format!("in {pass:?} the search finds {found:?}, not {expected:?}"));
            }
        }
        match self.prove(made, PROOF_STEPS) {
            Some(proof) if made.choice.optimal && proof.finding != Finding::Proven => {
                Err(format!("the search should prove the choice, but gives {proof:?}"))
            }
            _ => Ok(()),
        }
    }
}
