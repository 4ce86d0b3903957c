//! What a set of victims costs, and which of two is the cheaper.

use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::checker::model::Model;
use crate::checker::model::quantities::exceeds;
use crate::checker::model::victims::Victim;
use crate::cluster::Level;

/// The fields are in the order in which the rules compare them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Cost {
    pub masters: u32,
    pub level: Level,
    pub outranking: u32,
    pub work: f64,
    pub victims: u32,
}

/// The first thing, in the order of the rules, in which one set is better than another.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advantage {
    NoVictims,
    EarlierPass,
    FewerMasters,
    TighterLocality,
    LessOutranking,
    LessWork,
    FewerVictims,
}

impl Cost {
    pub const NOTHING: Self =
        Self { masters: 0, level: Level::Node, outranking: 0, work: 0.0, victims: 0 };

    pub fn of(model: &Model, victim: &Victim) -> Self {
        Self {
            masters: victim.containers.iter().filter(|it| it.master).count() as u32,
            outranking: model.outranking(&[victim]) as u32,
            work: model.lost_work(&[victim]),
            victims: victim.containers.len() as u32,
            ..Self::NOTHING
        }
    }

    /// The least that a set costs which has so much work at stake.
    pub fn of_work(work: f64) -> Self {
        Self { work, victims: (work > 0.0).into(), ..Self::NOTHING }
    }

    pub fn at(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Why this is the cheaper, or `None` if it is not.
    pub fn advantage_over(self, other: Self) -> Option<Advantage> {
        // Work that is too close to call never counts against the other, in either direction.
        let has_less_work = exceeds(other.work, self.work);
        let has_more_work = self.work > other.work * (1.0 + 1e-13);
        let order = [
            (Advantage::NoVictims, self.victims.min(1).cmp(&other.victims.min(1))),
            (Advantage::FewerMasters, self.masters.cmp(&other.masters)),
            (Advantage::TighterLocality, self.level.cmp(&other.level)),
            (Advantage::LessOutranking, self.outranking.cmp(&other.outranking)),
            (Advantage::LessWork, has_more_work.cmp(&has_less_work)),
            (Advantage::FewerVictims, self.victims.cmp(&other.victims)),
        ];
        let (advantage, decisive) = order.into_iter().find(|(_, order)| order.is_ne())?;
        decisive.is_lt().then_some(advantage)
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            masters: self.masters + other.masters,
            level: self.level.max(other.level),
            outranking: self.outranking.saturating_add(other.outranking),
            work: self.work + other.work,
            victims: self.victims + other.victims,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::NOTHING, Add::add)
    }
}
