//! Questions about gangs: who is in one, and whether the nodes could hold one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::cluster::state::cluster::Cluster;
use crate::cluster::state::model::{
    AppKey, Container, Gang, GangDemand, GangShape, Hold, NodeKey, Request, RequestKey, Role,
};
use crate::cluster::types::{Amounts, Name, Size};

/// The nodes as they were counted, for each set of traits that some gang tells them apart by.
pub(in crate::cluster) type AlikeNodes = HashMap<BTreeSet<Name>, Vec<(NodeKey, u64)>>;

impl Cluster {
    /// The gang that a container is a member or an elastic unit of.
    pub fn gang_of(&self, container: &Container) -> Option<&Gang> {
        let gang = self.apps[container.app()?].gang.as_deref()?;
        (self.requests[container.unit()?.request].spec.min_count > 0).then_some(gang)
    }

    pub fn is_member(&self, container: &Container) -> bool {
        container.unit().is_some_and(|unit| unit.index < self.requests[unit.request].spec.min_count)
    }

    /// The members and the elastic units of an app's gang.
    pub fn gang_containers(&self, app: AppKey) -> impl Iterator<Item = (NodeKey, &Container)> {
        self.containers_of(app).filter(|(_, container)| self.gang_of(container).is_some())
    }

    /// What the gang waits for, if the request is the lead of one.
    pub fn demand_of(&self, request: &Request) -> Option<&GangDemand> {
        let app = (request.role == Role::Lead).then(|| &self.apps[request.app])?;
        app.gang.as_ref()?.demand.as_ref()
    }

    /// The request in whose turn this one's next unit is served: its gang's lead, or itself.
    pub fn lead_for(&self, key: RequestKey) -> RequestKey {
        let request = &self.requests[key];
        let gang = self.apps[request.app].gang.as_ref().filter(|_| request.pending_members() > 0);
        gang.and_then(|gang| gang.lead()).unwrap_or(key)
    }

    /// What a request's next turn asks for: one unit, or all the members of the gang that it leads.
    pub fn ask_of(&self, request: &Request) -> Arc<Size> {
        let whole = |demand: &GangDemand| Arc::new(self.dimensions.size(&demand.shape.total));
        self.demand_of(request).map_or_else(|| request.ask.clone(), whole)
    }

    /// The requests that have a pending member, in the order of their ranks.
    pub fn gang_parts(&self, app: AppKey) -> impl Iterator<Item = (RequestKey, &Request)> {
        let keys = self.apps[app].gang.iter().flat_map(|gang| &gang.requests);
        keys.map(|&key| (key, &self.requests[key])).filter(|(_, it)| it.pending_members() > 0)
    }

    /// The same, in the order in which they are given room: the largest ask first.
    pub fn largest_first(&self, app: AppKey) -> Vec<(RequestKey, &Request)> {
        let mut parts: Vec<_> = self.gang_parts(app).collect();
        parts.sort_by_key(|(_, it)| Reverse(it.ask.dominant_fraction(&self.capacity).to_bits()));
        parts
    }

    /// Whether the app's gang is pending, with exactly one member for each of `holds`.
    fn is_whole_gang(&self, app: AppKey, holds: &[Hold]) -> bool {
        let held = |key| holds.iter().filter(|hold| hold.request == key).count();
        let demand = self.apps[app].gang.as_ref().and_then(|gang| gang.demand.as_ref());
        demand.is_some_and(|demand| demand.shape.members as usize == holds.len())
            && self.gang_parts(app).all(|(key, part)| held(key) == part.pending_members() as usize)
    }

    /// The schedulable nodes of each domain, or of the cluster if the gang need not be together.
    pub fn domains(&self, lead: &Request) -> Vec<Vec<NodeKey>> {
        let same = self.demand_of(lead).and_then(|demand| demand.shape.same.as_ref());
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for (key, node) in self.nodes.iter().filter(|(_, node)| node.is_schedulable()) {
            domains.entry(same.map(|same| node.domain(same))).or_default().push(key);
        }
        domains.remove(&Some(None));
        domains.into_values().collect()
    }

    /// Whether each unit may run on its node, and the nodes of a gang are in one domain.
    pub fn may_run_as_held(&self, lead: &Request, holds: &[Hold]) -> bool {
        let same = self.demand_of(lead).and_then(|demand| demand.shape.same.as_ref());
        let domain = |hold: &Hold| same.map(|same| self.nodes[hold.node].domain(same));
        holds.chunk_by(|one, other| one.request == other.request).all(|units| {
            let reach = self.reach(&self.requests[units[0].request]);
            units.iter().all(|hold| {
                reach.may_run_on(&self.nodes[hold.node])
                    && domain(hold) != Some(None)
                    && domain(hold) == domain(&holds[0])
            })
        })
    }

    /// Whether room is still wanted that was held for one unit of a request, or for its gang.
    pub fn still_wants(&self, key: RequestKey, is_for_gang: bool, holds: &[Hold]) -> bool {
        match self.requests[key].role {
            Role::Single => !is_for_gang && self.requests[key].pending() > 0,
            Role::Lead => is_for_gang && self.is_whole_gang(self.requests[key].app, holds),
            Role::Follower => false,
        }
    }

    /// Whether the nodes, or those of one domain, could hold a pending gang when empty.
    ///
    /// Packing unequal asks is NP-hard. So this only counts, which is exact for equal asks and
    /// otherwise errs towards yes. More nodes never turn a yes into a no.
    pub(in crate::cluster) fn could_fit_gang(&self, app: AppKey, shape: &GangShape) -> bool {
        let nodes = self.nodes.iter().filter(|(_, node)| node.is_schedulable());
        self.could_fit_gang_on(app, shape, || nodes.map(|(key, _)| (key, 1)))
    }

    /// The same, for one of many gangs that are asked about while no node changes.
    pub(in crate::cluster) fn could_fit_next_gang(
        &self,
        app: AppKey,
        shape: &GangShape,
        alike: &mut AlikeNodes,
    ) -> bool {
        let Some(traits) = shape.traits_of_nodes() else { return self.could_fit_gang(app, shape) };
        self.could_fit_gang_on(app, shape, || {
            alike
                .entry(traits)
                .or_insert_with_key(|traits| self.count_nodes(traits))
                .iter()
                .copied()
        })
    }

    /// One schedulable node, with a count, for all that agree in their capacity and in `traits`.
    fn count_nodes(&self, traits: &BTreeSet<Name>) -> Vec<(NodeKey, u64)> {
        let mut counts = HashMap::default();
        for (key, node) in self.nodes.iter().filter(|(_, node)| node.is_schedulable()) {
            // A label may itself be called `rack`.
            let values = traits.iter().map(|name| (node.domain(name), node.labels.get(name)));
            let values: SmallVec<[_; 2]> = values.collect();
            counts.entry((&node.capacity, values)).or_insert((key, 0)).1 += 1;
        }
        counts.into_values().collect()
    }

    /// Each of `nodes` stands for so many. They are not asked for if the answer is plain.
    fn could_fit_gang_on<I: Iterator<Item = (NodeKey, u64)>>(
        &self,
        app: AppKey,
        shape: &GangShape,
        nodes: impl FnOnce() -> I,
    ) -> bool {
        let parts: Vec<_> = self.gang_parts(app).map(|(_, part)| part).collect();
        let total = self.dimensions.size(&shape.total);
        let has_node = |part: &&Request| part.need.is_some_and(|it| self.index.needs[it].is_met);
        if !parts.iter().all(has_node) || total.kinds.any(|it| total[it] > self.capacity[it]) {
            return false;
        }
        // A member takes at least the room of any smaller one that may run on the same nodes.
        let rivals = |part: &&Request| -> u64 {
            let is_rival = |other: &&&Request| {
                part.ask.fits_in(&other.ask) && other.spec.locality == part.spec.locality
            };
            parts.iter().filter(is_rival).map(|it| u64::from(it.pending_members())).sum()
        };
        let wanted: (Amounts, Vec<_>) = (total.amounts, parts.iter().map(rivals).collect());
        let reaches: Vec<_> = parts.iter().map(|part| self.reach(part)).collect();

        let mut lacking_by_domain = HashMap::default();
        nodes().any(|(key, count)| {
            let node = &self.nodes[key];
            let domain = shape.same.as_ref().map(|same| node.domain(same));
            let (amounts, units) =
                lacking_by_domain.entry(domain).or_insert_with(|| wanted.clone());
            for kind in total.kinds {
                amounts[kind] = amounts[kind].saturating_sub(count * node.capacity[kind]);
            }
            for ((units, part), reach) in units.iter_mut().zip(&parts).zip(&reaches) {
                if reach.may_run_on(node) {
                    *units =
                        units.saturating_sub(count * part.ask.times_in(&node.capacity.amounts));
                }
            }
            domain != Some(None) && units.iter().all(|&it| it == 0) && amounts.positive().is_empty()
        })
    }
}
