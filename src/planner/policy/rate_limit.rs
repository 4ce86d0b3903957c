//! The limit on victims in any one minute, `max_victims_per_minute`.

use crate::cluster::{Cluster, Span, Time};

const MINUTE: Span = Span::minutes(1);

/// The numbers of victims in the minute up to `now`, each with the time when it stops counting.
pub fn counted_until(cluster: &Cluster, now: Time) -> impl Iterator<Item = (Time, u32)> {
    let victims = cluster.recent_victims.iter().map(|(&at, &count)| (at + MINUTE, count));
    victims.filter(move |&(until, _)| until > now)
}

/// A claim that is larger than the limit goes through once a minute has had no victim.
pub fn allows(cluster: &Cluster, now: Time, victims: u32) -> bool {
    let recent = || counted_until(cluster, now).map(|(_, count)| count).sum::<u32>();
    let limit = cluster.config.preemption.max_victims_per_minute;
    victims == 0 || limit.is_none_or(|limit| recent() + victims.min(limit.max(1)) <= limit)
}
