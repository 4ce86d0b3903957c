//! What the checker's own search says of the victims of a claim, and the words for it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::checker::{Advantage, CheaperSet, Finding, NamedVictim, Promise, Proof};
use crate::cluster::Name;
use crate::explain::sentence::{WITHHELD, some_of};
use crate::support::quantity::{counted, list};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChoiceProof {
    pub answer: ProofAnswer,
    pub promise: Promise,
    /// With the answer `cheaper_set`, the best that the search found.
    pub cheaper_set: Option<CheaperSet>,
}

/// `proven` means that no earlier pass had a set, and that no legal set of the claim's pass cost less.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProofAnswer {
    Proven,
    CheaperSet,
    OutOfBudget,
}

impl From<Proof> for ChoiceProof {
    fn from(Proof { promise, finding, .. }: Proof) -> Self {
        let (answer, cheaper_set) = match finding {
            Finding::Proven => (ProofAnswer::Proven, None),
            Finding::Cheaper(set) => (ProofAnswer::CheaperSet, Some(set)),
            Finding::OutOfBudget => (ProofAnswer::OutOfBudget, None),
        };
        Self { answer, promise, cheaper_set }
    }
}

impl ChoiceProof {
    /// The name of its check in a verification.
    pub const CHECK: &str = "choice";

    pub fn text(&self) -> String {
        let Some(set) = &self.cheaper_set else {
            return match self.answer {
                ProofAnswer::Proven => {
                    "The checker's own search proves that no earlier pass had a set of victims, and \
                     that no legal set cost less."
                }
                _ => {
                    "Not proven cheapest: the checker's own search ran out of its budget before it \
                     had ruled out every other set. It found none that cost less."
                }
            }
            .into();
        };
        let advantage = match set.advantage {
            Advantage::NoVictims => "with what was free or leaving already",
            Advantage::EarlierPass => "in an earlier pass",
            Advantage::FewerMasters => "with fewer masters killed",
            Advantage::TighterLocality => "at a tighter level of locality",
            Advantage::LessOutranking => "from lower priorities",
            Advantage::LessWork => "with less work at stake",
            Advantage::FewerVictims => "with fewer victims",
        };
        let promise = match self.promise {
            Promise::Optimal => "Yet the record calls its choice optimal.",
            Promise::GreedyGang => {
                "The rules allow that, since the search for a gang is greedy, and the record does not \
                 call its choice optimal."
            }
            Promise::CutShort => {
                "The record does not call its choice optimal, so no rule is broken."
            }
            Promise::EarlierRules => {
                "That is by today's order of costs, which an earlier edition of the rules is not held to."
            }
        };
        let (victims, nodes) = (describe(&set.victims), some_of(set.nodes.iter()));
        format!(
            "Not the cheapest: stopping {victims} would have made the room on {nodes}, {advantage}. \
             {promise}"
        )
    }

    /// Withholds the container, the app and the queue of each victim in a queue that is not `visible`.
    pub(super) fn withhold(&mut self, visible: impl Fn(&str) -> bool) {
        let victims = self.cheaper_set.iter_mut().flat_map(|set| &mut set.victims);
        for victim in victims.filter(|victim| !visible(&victim.queue)) {
            for name in [&mut victim.container, &mut victim.app, &mut victim.queue] {
                *name = Name::known(WITHHELD);
            }
        }
    }
}

fn describe(victims: &[NamedVictim]) -> String {
    let (withheld, named): (Vec<_>, Vec<_>) = victims.iter().partition(|it| *it.app == *WITHHELD);
    let names = named.iter().map(|it| format!("{} of {}", it.container, it.app));
    let others = format!("{} of other tenants", counted(withheld.len() as u32, "container"));
    let parts = [(named.len(), some_of(names)), (withheld.len(), others)];
    list(parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text))
}
