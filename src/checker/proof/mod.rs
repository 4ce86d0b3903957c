//! The checker's own search for victims, which proves a claim's choice or finds a cheaper one.
//!
//! | Module | Job |
//! |---|---|
//! | `cost` | The order of sets |
//! | `candidates` | What one pass may take |
//! | `bounds` | The least that some room could cost |
//! | `search` | Branch and bound over the nodes and the victims of one pass |

mod bounds;
mod candidates;
mod cost;
mod search;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

pub use self::cost::Advantage;
use self::cost::Cost;
use self::search::Rival;
pub(super) use self::search::{Budget, Search};
use super::checks::CycleCheck;
use super::model::{Container, Hold, Model, Request};
use crate::cluster::event::ClaimMade;
use crate::cluster::{Event, Level, Name, Pass, Rules, Seq};

/// The search of one claim gets so many steps, over all its passes.
pub const PROOF_STEPS: u64 = 10_000_000;

/// What the search says of the victims of one claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    pub claim: Uuid,
    /// The event that made the claim.
    pub seq: Seq,
    /// How many containers the claim warned.
    pub victims: u32,
    pub promise: Promise,
    pub finding: Finding,
}

/// Whether the planner vouched for its choice, and if not, why not.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    Optimal,
    GreedyGang,
    CutShort,
    /// The search knows only today's order of costs, which an earlier edition is not held to.
    EarlierRules,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    /// No earlier pass had a set, and no legal set of the claim's pass cost less.
    Proven,
    Cheaper(CheaperSet),
    OutOfBudget,
}

/// A legal set that the rules prefer to the one that was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheaperSet {
    pub advantage: Advantage,
    #[schema(value_type = u8, minimum = 1, maximum = 3)]
    pub pass: Pass,
    /// Where the claim would have held its room.
    pub nodes: Vec<Name>,
    pub victims: Vec<NamedVictim>,
    pub lost_work: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NamedVictim {
    pub container: Name,
    pub app: Name,
    pub queue: Name,
    pub node: Name,
}

impl Proof {
    /// Whether the log calls a choice optimal that was not.
    pub fn is_refutation(&self) -> bool {
        self.promise == Promise::Optimal && matches!(self.finding, Finding::Cheaper(_))
    }
}

impl CycleCheck<'_> {
    /// Judges the claim that `made` is about to make. There is nothing to prove of one with no
    /// victims, or of one that names what is not there, which the checks report.
    pub(super) fn prove(&self, made: &ClaimMade, steps: u64) -> Option<Proof> {
        let model = &self.model;
        let request = self.find_request(&made.app, &made.request).ok()?;
        let holds = self.find_holds(request, &made.node, &made.members).ok()?;
        let warned = self.remaining[1..].iter().map_while(|event| match event {
            Event::VictimWarned(it) if it.claim == made.claim => {
                let (node, position) = self.find_container(&it.node, &it.container).ok()?;
                Some(&model.nodes[node].containers[position])
            }
            _ => None,
        });
        let warned: Vec<_> = warned.collect();
        let pass = made.choice.pass.unwrap_or(Pass::KeepFloors);
        (!warned.is_empty()).then(|| Proof {
            claim: made.claim,
            seq: self.findings.seq + 1,
            victims: warned.len() as u32,
            promise: model.promise_of(made),
            finding: model.challenge(&model.requests[request], pass, &holds, &warned, steps),
        })
    }
}

impl Model<'_> {
    fn promise_of(&self, made: &ClaimMade) -> Promise {
        match made.choice.optimal {
            _ if self.lookup.cluster.rules != Rules::CURRENT => Promise::EarlierRules,
            true => Promise::Optimal,
            false if made.members.is_empty() => Promise::CutShort,
            false => Promise::GreedyGang,
        }
    }

    /// Looks for any set in the passes before the chosen one, and for a cheaper set in that.
    fn challenge(
        &self,
        request: &Request,
        chosen_pass: Pass,
        holds: &[Hold],
        warned: &[&Container],
        steps: u64,
    ) -> Finding {
        let victims = self.as_victims(warned);
        let cost = victims.iter().map(|victim| Cost::of(self, victim)).sum::<Cost>();
        let chosen = cost.at(self.level_of_claim(request, holds));
        let mut budget = Budget::new(steps);
        for pass in Pass::ALL.into_iter().filter(|&pass| pass <= chosen_pass) {
            let to_beat = (pass == chosen_pass).then_some((chosen, holds));
            if let Some(rival) = Search::cheapest(self, request, pass, to_beat, &mut budget) {
                let advantage = match rival.cost.advantage_over(chosen) {
                    Some(own) if pass == chosen_pass || own == Advantage::NoVictims => own,
                    _ => Advantage::EarlierPass,
                };
                return Finding::Cheaper(self.name(&rival, pass, advantage));
            } else if budget.is_spent() {
                return Finding::OutOfBudget;
            }
        }
        Finding::Proven
    }

    fn name(&self, rival: &Rival, pass: Pass, advantage: Advantage) -> CheaperSet {
        let victims = rival.victims.iter().flat_map(|victim| {
            let app = &self.entities[victim.app];
            victim.containers.iter().map(move |container| NamedVictim {
                container: container.id.clone(),
                app: Name::known(&app.to_string()),
                queue: Name::known(app.queue),
                node: self.nodes[container.node].id.clone(),
            })
        });
        let nodes = self.rooms(&rival.holds).into_keys().map(|id| self.nodes[id].id.clone());
        CheaperSet {
            advantage,
            pass,
            nodes: nodes.collect(),
            victims: victims.collect(),
            lost_work: rival.cost.work,
        }
    }

    /// The locality level plays no part in the cost of a gang's set.
    fn level_of_claim(&self, request: &Request, holds: &[Hold]) -> Level {
        match holds {
            [hold] if !request.leads_a_gang() => request.level_of(&self.nodes[hold.node]),
            _ => Level::Node,
        }
    }
}
