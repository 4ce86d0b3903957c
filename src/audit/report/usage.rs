//! Adding the meters of a period up, by user, queue or day.

use std::collections::{BTreeMap, HashMap};

use super::summary::GROUPS;
use crate::api::{Scope, Usage, UsageGroup, UsageGroupBy, UsageReport};
use crate::cluster::{Account, JobCounts, Name, Portion, Reading, Refusal, Span, Time};
use crate::store::{MeteredDay, Store, StoreError, UsageFilter};

const MILLIS_PER_HOUR: f64 = 3_600_000.0;

/// What still runs counts up to `now`. The inner error refuses a report with too many groups.
pub async fn usage(
    store: &Store,
    scope: &Scope,
    filter: &UsageFilter,
    group_by: UsageGroupBy,
    now: Time,
) -> Result<Result<UsageReport, Refusal>, StoreError> {
    let mut bill = Bill::new(filter, group_by, now);
    store.metered_days(scope.queues(), filter, |day| bill.add(day)).await?;
    Ok(bill.report())
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name(Option<Name>),
    Day(Time),
}

impl Key {
    fn text(&self) -> Option<String> {
        match self {
            Self::Name(name) => name.as_ref().map(Name::to_string),
            Self::Day(day) => Some(day.date()),
        }
    }
}

/// A report in the making.
pub struct Bill {
    from: Option<Time>,
    /// Nothing is used after this time.
    end: Time,
    group_by: UsageGroupBy,
    groups: BTreeMap<Key, Sums>,
    /// The last reading of each account that held something then.
    holding: HashMap<Account, Reading>,
}

impl Bill {
    pub fn new(filter: &UsageFilter, group_by: UsageGroupBy, now: Time) -> Self {
        let (from, end) = (filter.from, filter.to.map_or(now, |to| to.min(now)));
        Self { from, end, group_by, groups: BTreeMap::new(), holding: HashMap::new() }
    }

    /// The days of an account must come in their order.
    pub fn add(&mut self, MeteredDay { account, day, opening, closing }: MeteredDay) {
        if let Some(last) = self.holding.remove(&account) {
            self.add_quiet_days(&account, &last, day.min(self.end));
        }
        let day_end = day + Span::DAY;
        if self.start() < day_end {
            let mut sums = Sums::at(&closing, day_end.min(self.end));
            if let Some(opening) = opening {
                sums.subtract(&Sums::at(&opening, self.start().min(self.end)));
            }
            self.charge(&account, day, &sums);
        }
        if closing.holds_something() {
            self.holding.insert(account, closing);
        }
    }

    pub fn report(mut self) -> Result<UsageReport, Refusal> {
        for (account, last) in std::mem::take(&mut self.holding) {
            self.add_quiet_days(&account, &last, self.end);
        }
        let Self { from, end, group_by, groups, .. } = self;
        if groups.len() > GROUPS {
            let why =
                format!("gives more than {GROUPS} groups; ask for a shorter period, or filter");
            return Err(Refusal::invalid("group_by", why));
        }
        let mut totals = Sums::default();
        groups.values().for_each(|sums| totals.add(sums));
        let group = |(key, sums): (Key, Sums)| UsageGroup { key: key.text(), usage: sums.into() };
        let groups = groups.into_iter().map(group).collect();
        Ok(UsageReport { from, to: end, group_by, totals: totals.into(), groups })
    }

    fn start(&self) -> Time {
        self.from.unwrap_or_default()
    }

    /// A day on which nothing was logged has no meters, and an account goes on holding what it did
    /// at its `last` reading.
    fn add_quiet_days(&mut self, account: &Account, last: &Reading, until: Time) {
        let mut start = (last.at.midnight() + Span::DAY).max(self.start());
        while start < until && self.groups.len() <= GROUPS {
            let stop = match self.group_by {
                UsageGroupBy::Day => until.min(start.midnight() + Span::DAY),
                UsageGroupBy::User | UsageGroupBy::Queue => until,
            };
            self.charge(account, start.midnight(), &Sums::at(&last.carried_over(start), stop));
            start = stop;
        }
    }

    fn charge(&mut self, account: &Account, day: Time, sums: &Sums) {
        if sums.is_empty() || self.groups.len() > GROUPS {
            return;
        }
        let key = match self.group_by {
            UsageGroupBy::User => Key::Name(account.user.clone()),
            UsageGroupBy::Queue => Key::Name(Some(account.queue.clone())),
            UsageGroupBy::Day => Key::Day(day),
        };
        self.groups.entry(key).or_default().add(sums);
    }
}

/// The figures of a [`Usage`], in the whole numbers of a [`Reading`].
#[derive(Default)]
struct Sums {
    /// The use and the loss of each resource.
    resources: BTreeMap<Name, (u128, u128)>,
    jobs: JobCounts,
}

impl Sums {
    /// What a meter shows at `time`, if nothing has changed it since `reading`.
    fn at(reading: &Reading, time: Time) -> Self {
        let elapsed = time - reading.at;
        let resources = reading.resources.iter();
        let resources = resources.map(|it| (it.name.clone(), (it.used_after(elapsed), it.lost)));
        Self { resources: resources.collect(), jobs: reading.jobs }
    }

    fn add(&mut self, other: &Self) {
        self.combine(other, u128::saturating_add);
    }

    fn subtract(&mut self, other: &Self) {
        self.combine(other, u128::saturating_sub);
    }

    fn combine(&mut self, other: &Self, operation: fn(u128, u128) -> u128) {
        for (name, theirs) in &other.resources {
            let ours = self.resources.entry(name.clone()).or_default();
            *ours = (operation(ours.0, theirs.0), operation(ours.1, theirs.1));
        }
        let (ours, theirs) = (self.jobs, other.jobs);
        let count = |ours: u64, theirs: u64| operation(ours.into(), theirs.into()) as u64;
        self.jobs = JobCounts {
            started: count(ours.started, theirs.started),
            waited: operation(ours.waited, theirs.waited),
            succeeded: count(ours.succeeded, theirs.succeeded),
            failed: count(ours.failed, theirs.failed),
            cancelled: count(ours.cancelled, theirs.cancelled),
        };
    }

    fn is_empty(&self) -> bool {
        self.jobs == JobCounts::default() && self.resources.values().all(|&sums| sums == (0, 0))
    }

    fn hours(&self, pick: fn((u128, u128)) -> u128) -> Portion {
        let sums = self.resources.iter().map(|(name, &sums)| (name.clone(), pick(sums)));
        let sums = sums.filter(|&(_, millis)| millis > 0);
        sums.map(|(name, millis)| (name, millis as f64 / MILLIS_PER_HOUR)).collect()
    }
}

impl From<Sums> for Usage {
    fn from(sums: Sums) -> Self {
        let JobCounts { started, waited, succeeded, failed, cancelled } = sums.jobs;
        Self {
            used_resource_hours: sums.hours(|(used, _)| used),
            lost_resource_hours: sums.hours(|(_, lost)| lost),
            jobs_started: started,
            jobs_succeeded: succeeded,
            jobs_failed: failed,
            jobs_cancelled: cancelled,
            mean_wait_seconds: (started > 0).then(|| waited as f64 / started as f64 / 1_000.0),
        }
    }
}
