//! What a gang may be, and how it may change.

use crate::cluster::log::{Level, Locality, RequestSpec};
use crate::cluster::state::Cluster;
use crate::cluster::state::model::{AppKey, GangPhase, GangShape, Request};
use crate::cluster::types::{ConflictKind, Refusal, limits};

/// Checks the gang that some requests of one app would make.
pub(super) fn check_gang<'a>(specs: impl Iterator<Item = &'a RequestSpec>) -> Result<(), Refusal> {
    let parts: Vec<_> = specs.filter(|spec| spec.min_count > 0).collect();
    let GangShape { total, members, same, .. } = GangShape::of(parts.iter().copied());
    let mut sames = parts.iter().filter_map(|spec| spec.locality.same.as_ref());
    if let Some((one, other)) = same.as_ref().zip(sames.find(|&it| Some(it) != same.as_ref())) {
        let why = format!("is {other}, but another request of the gang has {one}");
        return Err(Refusal::invalid("locality.same", why));
    }
    let is_pinned = |spec: &&RequestSpec| spec.locality.relax_to == Level::Node;
    if same.as_deref() == Some(Locality::RACK) && parts.iter().any(is_pinned) {
        let why = "is rack, but a request of the gang has relax_to \"node\"";
        return Err(Refusal::invalid("locality.same", why));
    }
    let (amount, limit) = if members > limits::GANG_MEMBERS {
        (format!("{members} members"), limits::GANG_MEMBERS.into())
    } else if parts.len() > limits::GANG_REQUESTS {
        (format!("{} requests", parts.len()), limits::GANG_REQUESTS as u64)
    } else if total.names().count() > limits::RESOURCE_NAMES {
        (format!("{} resources", total.names().count()), limits::RESOURCE_NAMES as u64)
    } else if let Some((name, sum)) = total.iter().find(|&(_, sum)| sum > limits::AMOUNT) {
        (format!("{sum} of {name}"), limits::AMOUNT)
    } else {
        return Ok(());
    };
    Err(Refusal::invalid("min_count", format!("makes a gang of {amount}; the limit is {limit}")))
}

impl Cluster {
    /// Checks what putting `spec` would do to the app's gang. `known` is the request as it is.
    pub(super) fn check_gang_change(
        &self,
        app: AppKey,
        known: Option<&Request>,
        spec: &RequestSpec,
    ) -> Result<(), Refusal> {
        let gang = self.apps[app].gang.as_deref();
        let before = known.map_or(0, |known| known.sent.min_count);
        let rejoins = known.is_some_and(|known| known.withdrawn && known.unissued_members > 0);
        let why = match gang.map(|gang| gang.phase).unwrap_or_default() {
            _ if before == 0 && spec.min_count == 0 => return Ok(()),
            GangPhase::Ended => "the app's gang has ended, and an app has only one",
            _ if before == spec.min_count && !rejoins => return Ok(()),
            GangPhase::Running | GangPhase::Stopping(_) => {
                "would change the size of a gang that is running"
            }
            GangPhase::Pending if before == 0 && known.is_some_and(|known| known.issued > 0) => {
                "cannot be added to a request that has had containers"
            }
            GangPhase::Pending => {
                let parts = gang.iter().flat_map(|it| &it.requests).map(|&it| &self.requests[it]);
                let others = parts.filter(|part| known.is_none_or(|known| known.seq != part.seq));
                return check_gang(others.map(|part| &*part.sent).chain([spec]));
            }
        };
        Err(Refusal::conflict(ConflictKind::Differs, "min_count", why))
    }

    /// Whether a `PUT` only repeats a request of a gang that has ended, and so must change nothing.
    pub(super) fn repeats_ended_gang(&self, known: &Request, spec: &RequestSpec) -> bool {
        let phase = self.apps[known.app].gang.as_ref().map(|gang| gang.phase);
        phase == Some(GangPhase::Ended) && spec.min_count > 0 && *known.sent == *spec
    }
}
