//! Adding preemptions up. They must come in the order of the log, in which the victims of one
//! claim are next to each other.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use super::histogram::{WaitHistogram, Waits};
use super::pager::PreemptionPager;
use super::resolve::{ClaimOutcome, ResolvedPreemption, resolve};
use crate::cluster::{Name, Outcome, Portion, Preemption, Refusal, Time};
use crate::explain::sentence::WITHHELD;
use crate::store::StoreError;

/// The most groups in a report.
pub const GROUPS: usize = 10_000;
/// Counts are kept for this many apps. Past that, the half that was preempted least is evicted.
const WATCHED_APPS: usize = 100_000;
/// The length of each list of the worst cases.
const LISTED: usize = 20;

/// Sums up every preemption that `pager` gives. The inner error refuses a report with too many
/// groups.
pub async fn summarize(
    mut pager: PreemptionPager,
    group_by: GroupBy,
) -> Result<Result<Report, Refusal>, StoreError> {
    let mut summary = Summary::new(group_by);
    let mut latest_claim = None;
    while let Some(records) = pager.next_page().await? {
        for resolved in resolve(&pager, records, &mut latest_claim).await? {
            if let Err(refusal) = summary.add(&resolved) {
                return Ok(Err(refusal));
            }
        }
    }
    Ok(Ok(summary.report()))
}

/// `user` is the victim's, and a `day` is in UTC. `queue` is taken for `victim_queue`.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GroupBy {
    #[default]
    #[serde(alias = "queue")]
    VictimQueue,
    ClaimantQueue,
    User,
    Reason,
    Day,
}

impl GroupBy {
    fn key(self, record: &Preemption) -> Option<String> {
        match self {
            Self::VictimQueue => Some(record.victim.queue.to_string()),
            Self::ClaimantQueue => Some(record.claimant.queue.to_string()),
            Self::User if is_withheld(record) => Some(WITHHELD.into()),
            Self::User => record.victim.user.as_ref().map(Name::to_string),
            Self::Reason => Some(record.reason.kind.to_string()),
            Self::Day => Some(record.decided_at.date()),
        }
    }
}

fn is_withheld(record: &Preemption) -> bool {
    &*record.victim.app == WITHHELD
}

#[derive(Serialize, ToSchema)]
pub struct Report {
    group_by: GroupBy,
    totals: Figures,
    /// The most preempted first, or by date.
    groups: Vec<Group>,
    /// The 20 apps that lost work to the most claims, if to more than one.
    repeat_victims: Vec<RepeatVictim>,
    /// False if over 100,000 apps lost work, so that some of their counts may be too low.
    repeat_victims_exact: bool,
    /// The latest 20 of the preemptions counted in `kills_never_started`, newest first.
    never_started: Vec<Uuid>,
}

#[derive(Serialize, ToSchema)]
struct Group {
    /// Null for the victims that have no user.
    #[schema(required = true)]
    key: Option<String>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Default, Serialize, ToSchema)]
struct Figures {
    /// One for each victim.
    preemptions: u64,
    claims: u64,
    /// Those of the victims that were members of a gang.
    gang_victims: u64,
    /// Those of the claims that were for a gang.
    gang_claims: u64,
    #[schema(value_type = BTreeMap<String, u64>)]
    outcomes: BTreeMap<Outcome, u64>,
    /// Size times the time from start to end, of the victims that ended without exit code 0.
    #[schema(value_type = BTreeMap<String, f64>)]
    lost_resource_seconds: Portion,
    /// From claim to grant. Null if none was granted.
    #[schema(required = true)]
    time_to_grant: Option<Waits>,
    /// The same, of the claims of gangs alone.
    #[schema(required = true)]
    gang_time_to_grant: Option<Waits>,
    /// The `killed`, by what became of the claim: `started`, `claim_standing`, `claim_dropped` or
    /// `granted_not_started`.
    #[schema(value_type = BTreeMap<String, u64>)]
    kills: BTreeMap<ClaimOutcome, u64>,
    /// The sum of `claim_dropped` and `granted_not_started`.
    kills_never_started: u64,
}

#[derive(Serialize, ToSchema)]
struct RepeatVictim {
    app: Name,
    queue: Name,
    user: Option<Name>,
    /// How many claims it lost work to.
    claims: u64,
    containers: u64,
    #[schema(value_type = BTreeMap<String, f64>)]
    lost_resource_seconds: Portion,
    last_at: Time,
    #[serde(skip)]
    last_claim: Option<Uuid>,
}

#[derive(Default)]
struct Tally {
    figures: Figures,
    waits: WaitHistogram,
    gang_waits: WaitHistogram,
    last_claim: Option<Uuid>,
}

impl Tally {
    fn add(&mut self, resolved: &ResolvedPreemption) {
        let figures = &mut self.figures;
        let record = &resolved.record;
        figures.preemptions += 1;
        figures.gang_victims += u64::from(record.victim.gang);
        *figures.outcomes.entry(record.outcome).or_default() += 1;
        add_loss(&mut figures.lost_resource_seconds, resolved);
        if let Some(claim_outcome) = resolved.claim_outcome {
            *figures.kills.entry(claim_outcome).or_default() += 1;
            figures.kills_never_started += u64::from(claim_outcome.never_started());
        }
        if self.last_claim.replace(record.claim) != Some(record.claim) {
            let is_for_gang = record.claimant.members.is_some();
            figures.claims += 1;
            figures.gang_claims += u64::from(is_for_gang);
            if let Some(granted_at) = record.claimant.granted_at {
                let wait = granted_at - record.decided_at;
                self.waits.add(wait);
                if is_for_gang {
                    self.gang_waits.add(wait);
                }
            }
        }
    }

    fn figures(self) -> Figures {
        Figures {
            time_to_grant: self.waits.waits(),
            gang_time_to_grant: self.gang_waits.waits(),
            ..self.figures
        }
    }
}

fn add_loss(sum: &mut Portion, ResolvedPreemption { record, lost, .. }: &ResolvedPreemption) {
    let Some(lost) = lost else { return };
    for (resource, amount) in record.victim.resources.iter() {
        let sum = sum.entry(resource.clone()).or_default();
        // Rounding to whole milliseconds keeps floating-point error out of the sum.
        *sum = (*sum * 1e3 + amount as f64 * lost.millis() as f64).round() / 1e3;
    }
}

#[derive(Default)]
pub struct Summary {
    group_by: GroupBy,
    totals: Tally,
    groups: BTreeMap<Option<String>, Tally>,
    victims: BTreeMap<Name, RepeatVictim>,
    has_evicted: bool,
    never_started: VecDeque<Uuid>,
}

impl Summary {
    pub fn new(group_by: GroupBy) -> Self {
        Self { group_by, ..Self::default() }
    }

    pub fn add(&mut self, resolved: &ResolvedPreemption) -> Result<(), Refusal> {
        self.totals.add(resolved);
        self.groups.entry(self.group_by.key(&resolved.record)).or_default().add(resolved);
        if self.groups.len() > GROUPS {
            let why = format!("gives more than {GROUPS} groups; ask for a shorter period");
            return Err(Refusal::invalid("group_by", why));
        }
        if resolved.lost.is_some() && !is_withheld(&resolved.record) {
            self.count_victim(resolved);
        }
        if resolved.claim_outcome.is_some_and(ClaimOutcome::never_started) {
            self.never_started.push_front(resolved.record.id);
            self.never_started.truncate(LISTED);
        }
        Ok(())
    }

    fn count_victim(&mut self, resolved: &ResolvedPreemption) {
        let Preemption { victim, claim, decided_at, .. } = &resolved.record;
        let app = self.victims.entry(victim.app.clone()).or_insert_with(|| RepeatVictim {
            app: victim.app.clone(),
            queue: victim.queue.clone(),
            user: victim.user.clone(),
            claims: 0,
            containers: 0,
            lost_resource_seconds: Portion::new(),
            last_at: *decided_at,
            last_claim: None,
        });
        app.claims += u64::from(app.last_claim.replace(*claim) != Some(*claim));
        app.containers += 1;
        app.last_at = *decided_at;
        add_loss(&mut app.lost_resource_seconds, resolved);
        if self.victims.len() > WATCHED_APPS {
            let kept = self.take_worst_hit().take(WATCHED_APPS / 2);
            self.victims = kept.map(|it| (it.app.clone(), it)).collect();
            self.has_evicted = true;
        }
    }

    fn take_worst_hit(&mut self) -> std::vec::IntoIter<RepeatVictim> {
        let mut victims: Vec<_> = std::mem::take(&mut self.victims).into_values().collect();
        victims.sort_by_key(|it| Reverse((it.claims, it.last_at)));
        victims.into_iter()
    }

    pub fn report(mut self) -> Report {
        let repeat_victims =
            self.take_worst_hit().filter(|it| it.claims > 1).take(LISTED).collect();
        let groups = self.groups.into_iter();
        let mut groups: Vec<_> =
            groups.map(|(key, tally)| Group { key, figures: tally.figures() }).collect();
        if self.group_by != GroupBy::Day {
            groups.sort_by_key(|group| Reverse(group.figures.preemptions));
        }
        Report {
            group_by: self.group_by,
            totals: self.totals.figures(),
            groups,
            repeat_victims,
            repeat_victims_exact: !self.has_evicted,
            never_started: self.never_started.into(),
        }
    }
}
