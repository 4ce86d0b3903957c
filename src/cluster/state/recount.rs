//! Test support: recomputes everything that `apply` keeps up to date, and compares two states.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use imbl::OrdMap;

use super::cluster::Cluster;
use super::collections::{Key, Lookup, Slab};
use super::model::{
    AlikeGangs, AppKey, Clocks, Container, Footprint, GangPhase, GangShape, Hold, Load, NeedTerms,
    NodeKey, Owner, Phase, Pool, PoolNodes, Role, ShareTerms,
};
use crate::cluster::log::Account;
use crate::cluster::types::Amounts;

#[track_caller]
fn assert_holds<K, V>(kept: &OrdMap<K, V>, counted: impl Iterator<Item = (K, V)>)
where
    K: Ord + Clone + Debug,
    V: PartialEq + Clone + Debug,
{
    let kept: BTreeMap<_, _> =
        kept.iter().map(|(key, value)| (key.clone(), value.clone())).collect();
    assert_eq!(kept, counted.collect());
}

fn sorted<K: Ord + Clone, V: Clone>(lookup: &Lookup<K, V>) -> OrdMap<K, V> {
    lookup.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn rows<K: Key + Debug, T: Clone + Debug>(table: &Slab<K, T>) -> impl Iterator<Item = String> {
    table.iter().map(|row| format!("{row:?}"))
}

/// Pairs each key, as it is printed, with a label for its row that is the same after a restart.
fn labels<K: Key + Debug, T: Clone>(
    table: &Slab<K, T>,
    label: fn(&T) -> String,
) -> Vec<(String, String)> {
    table.iter().map(|(key, row)| (format!("{key:?}").replace('`', ""), label(row))).collect()
}

impl Cluster {
    /// Panics unless two clusters are in the same state, whatever their keys.
    pub fn assert_same_as(&self, other: &Self) {
        let own = self.describe();
        let others = other.describe();
        let differences: Vec<_> = own.symmetric_difference(&others).collect();
        assert!(differences.is_empty(), "{differences:#?}");
    }

    fn describe(&self) -> BTreeSet<String> {
        let singles: [&dyn Debug; 10] = [
            &(self.seq, self.now, self.config_version),
            &(&self.config, &self.config_file, &self.on_demand, &self.defaults, self.rules),
            &self.dimensions,
            &(self.capacity, self.usage),
            &self.claims,
            &self.preemptions,
            &(&self.blocked, &self.reservations, &self.cordons, &self.recent_victims),
            &(&self.blockings, &self.protected),
            &(&self.given_up.by_name, &self.meters),
            &(&self.departed_racks.by_name, &self.retired_histories.by_name),
        ];
        let singles = singles.iter().enumerate().map(|part| format!("{part:?}"));
        let tables = rows(&self.nodes).chain(rows(&self.queues)).chain(rows(&self.apps));
        let labels = [
            labels(&self.nodes, |node| node.seq.to_string()),
            labels(&self.queues, |queue| queue.name.to_string()),
            labels(&self.apps, |app| app.seq.to_string()),
            labels(&self.requests, |request| request.seq.to_string()),
            labels(&self.index.needs, |need| format!("{:?}", need.terms)),
        ];
        let labels: BTreeMap<_, _> = labels.into_iter().flatten().collect();
        let relabel = |text: String| {
            text.split('`').map(|word| labels.get(word).map_or(word, String::as_str)).collect()
        };
        singles.chain(tables).chain(rows(&self.requests)).map(relabel).collect()
    }

    /// Panics unless every kept sum, count and index is right.
    pub fn recount(&self) {
        self.recount_nodes();
        self.recount_containers();
        self.recount_requests();
        self.recount_needs();
        self.recount_held();
        self.recount_peers();
        self.recount_apps();
        self.recount_gangs();
        self.recount_queues();
        self.recount_blockings();
        self.recount_meters();
        for record in self.preemptions.values() {
            let victim = self.container(&record.victim.container);
            let is_victim = victim.is_some_and(|(_, c)| c.preemption() == Some(record.id));
            assert_eq!(record.outcome.is_open(), is_victim, "{record:?}");
            assert!(is_victim || self.claim(record.claim).is_some(), "{record:?}");
        }
        let claim_ids = self.claims.values().map(|claim| (claim.id, claim.seq));
        assert_holds(&sorted(&self.index.claim_ids), claim_ids);
    }

    fn recount_blockings(&self) {
        let mut standing = BTreeMap::new();
        self.blocked.values().for_each(|&(seq, _)| *standing.entry(seq).or_default() += 1);
        let kept = self.blockings.iter().map(|(&seq, it)| (seq, it.standing));
        assert_eq!(kept.collect::<BTreeMap<_, _>>(), standing);
    }

    fn recount_meters(&self) {
        let mut held = BTreeMap::new();
        for (_, container) in self.all_containers() {
            let Some(app) = container.app() else { continue };
            for (name, amount) in container.size.named.iter() {
                *held.entry((Account::of(&self.apps[app].spec), name)).or_default() += amount;
            }
        }
        let metered = self.meters.iter().flat_map(|(account, meter)| {
            let resources = meter.reading.resources.iter().filter(|it| it.held > 0);
            resources.map(|it| ((account.clone(), &it.name), it.held))
        });
        assert_eq!(metered.collect::<BTreeMap<_, _>>(), held);
    }

    fn all_containers(&self) -> impl Iterator<Item = (NodeKey, &Container)> {
        self.nodes.iter().flat_map(|(key, node)| node.containers.iter().map(move |c| (key, c)))
    }

    fn all_holds(&self) -> impl Iterator<Item = (AppKey, &Hold)> {
        self.claims.values().flat_map(|claim| claim.holds.iter().map(|hold| (claim.app, hold)))
    }

    fn load_where(&self, counts: impl Fn(NodeKey, Option<AppKey>) -> bool) -> Load {
        let mut load = Load::default();
        for (_, container) in self.all_containers().filter(|(node, c)| counts(*node, c.app())) {
            load.slots += 1;
            load.usage += &container.size;
            if !container.is_leaving() {
                load.settled += &container.size;
            }
        }
        for (_, hold) in self.all_holds().filter(|(app, hold)| counts(hold.node, Some(*app))) {
            load.slots += 1;
            load.settled += &hold.ask;
        }
        load
    }

    fn masters_where(&self, counts: impl Fn(AppKey) -> bool) -> Amounts {
        let live = self.all_containers().filter(|(_, c)| c.master && c.app().is_some_and(&counts));
        let held = self.all_holds().filter(|(_, it)| self.requests[it.request].spec.master);
        let held = held.filter(|(app, _)| counts(*app)).map(|(_, hold)| &hold.ask);
        live.map(|(_, c)| &c.size).chain(held).fold(Amounts::default(), |sum, size| sum + size)
    }

    fn recount_nodes(&self) {
        let index = &self.index;
        let nodes = || self.nodes.iter();
        let mut pools = Lookup::<_, PoolNodes>::default();
        let mut racks = BTreeMap::<_, OrdMap<_, _>>::new();
        for (key, node) in nodes() {
            assert_eq!(node.load, self.load_where(|on, _| on == key));
            assert_eq!(
                node.claims as usize,
                self.all_holds().filter(|(_, it)| it.node == key).count()
            );
            assert!(node.containers.is_sorted_by_key(|c| (c.at_stake_since, c.seq)));
            assert_eq!(node.cordoned, self.cordons.contains_key(&node.id));
            let reservation =
                self.reservations.values().find(|it| it.holds.iter().any(|hold| hold.node == key));
            assert_eq!(node.reserved_for, reservation.map(|it| it.request));
            Pool::of(node).for_each(|pool| pools.entry(pool).or_default().insert(key, node));
            if let Some(rack) = &node.rack {
                racks.entry(rack.clone()).or_default().insert(node.seq, key);
            }
        }
        let capacity = nodes().fold(Amounts::default(), |sum, (_, node)| sum + &node.capacity);
        assert_eq!((self.capacity, self.usage), (capacity, self.load_where(|_, _| true).usage));
        assert_holds(&index.nodes, nodes().map(|(key, node)| (node.seq, key)));
        assert_holds(&sorted(&index.node_ids), nodes().map(|(key, node)| (node.id.clone(), key)));
        let unschedulable = nodes().filter(|(_, node)| !node.is_schedulable());
        assert_holds(&index.unschedulable, unschedulable.map(|(key, node)| (node.seq, key)));
        assert_eq!(index.pools, pools);
        index.providers.assert_holds(nodes().flat_map(|(key, node)| {
            node.capacity.named.special().map(move |(name, amount)| (name.clone(), (amount, key)))
        }));
        assert_holds(&index.racks, racks.into_iter());
    }

    fn recount_containers(&self) {
        let index = &self.index;
        let all = || self.all_containers();
        assert_eq!(index.containers, all().count());
        assert_eq!(index.protected_containers, all().filter(|(_, it)| it.protected).count());
        let named = all().filter(|(_, c)| !matches!(c.owner, Owner::Rejected(_)));
        assert_holds(&sorted(&index.container_ids), named.map(|(n, c)| (c.id.clone(), (n, c.seq))));
        let unreported = all().filter(|(_, c)| !c.reported);
        assert_holds(&index.unreported, unreported.map(|(node, c)| ((c.started_at, c.seq), node)));
        let dying = all().filter_map(|(node, c)| match &c.phase {
            Phase::Killing(kill) if !kill.stuck => Some(((kill.since, c.seq), node)),
            _ => None,
        });
        assert_holds(&index.dying, dying);
        let stopping = all().filter_map(|(node, c)| match c.phase {
            Phase::Stopping { kill_at, .. } => Some(((kill_at, c.seq), node)),
            _ => None,
        });
        assert_holds(&index.stopping, stopping);
        let running = all().filter(|(_, c)| c.phase == Phase::Running);
        assert_holds(
            &index.limited,
            running.filter_map(|(n, c)| Some(((self.limit_of(c)?, c.seq), n))),
        );
        assert_eq!(index.held_units, self.all_holds().count());
        assert_eq!(index.gang_members, all().filter(|(_, c)| self.is_member(c)).count());
        let unregistered = all().filter_map(|(node, c)| match &c.owner {
            Owner::Unregistered(Some(app)) => Some(((app.clone(), c.seq), node)),
            _ => None,
        });
        assert_holds(&index.unregistered, unregistered);
    }

    fn recount_requests(&self) {
        for (key, request) in self.requests.iter() {
            assert_eq!(*request.ask, self.dimensions.size(&request.spec.resources));
            let mut nodes = self.nodes.iter().filter(|(_, node)| self.may_run_on(request, node));
            let holdable = request.ask.is_known()
                && !self.apps[request.app].held
                && nodes.any(|(_, node)| request.ask.fits_in(&node.capacity));
            let gang = self.apps[request.app].gang.as_ref().filter(|_| request.pending() > 0);
            assert_eq!(request.role, gang.map_or(Role::Single, |gang| gang.role_of(key)));
            let waits = match request.role {
                Role::Single => request.pending() > 0 && holdable,
                _ => self.demand_of(request).is_some_and(|demand| demand.could_fit),
            };
            assert_eq!(request.waiting, waits, "{request:?}");
            let is_unissued =
                |index: &u32| *index >= request.issued || request.returned.contains(index);
            let unissued = (0..request.spec.min_count).filter(is_unissued);
            assert_eq!(request.unissued_members as usize, unissued.count());
            let claims = self.all_holds().filter(|(_, hold)| hold.request == key);
            assert_eq!(request.claims as usize, claims.count());
        }
        self.index.askers.assert_holds(self.requests.iter().flat_map(|(key, request)| {
            request.spec.resources.special().map(move |(name, _)| (name.clone(), key))
        }));
    }

    fn recount_needs(&self) {
        let index = &self.index;
        let mut members = BTreeMap::<_, imbl::OrdSet<_>>::new();
        for (key, request) in self.requests.iter() {
            let has_need = request.pending() > 0 && !self.apps[request.app].held;
            let need = has_need.then(|| index.needs_by_terms[&NeedTerms::of(&request.spec)]);
            assert_eq!(request.need, need);
            need.into_iter().for_each(|need| _ = members.entry(need).or_default().insert(key));
        }
        assert!(index.needs.iter().map(|(key, need)| (key, need.requests.clone())).eq(members));
        assert_eq!(index.needs_by_terms.len(), index.needs.len());
        let needs = index.needs.iter();
        let watches = needs.flat_map(|(key, it)| it.watches.iter().map(move |w| (w.clone(), key)));
        index.watchers.assert_holds(watches);
    }

    fn recount_held(&self) {
        let held = || self.index.held_apps.values().map(|&key| (key, &self.apps[key]));
        let lines = held().map(|(key, app)| ((app.queue, app.spec.counted_user(), app.seq), key));
        assert_holds(&self.index.held_lines, lines);
        let mut seen = BTreeSet::new();
        let firsts = held().filter(|(_, app)| seen.insert((app.queue, app.spec.counted_user())));
        self.index.first_held.assert_holds(firsts.flat_map(|(key, app)| {
            self.counts_of(key).into_iter().map(move |count| (count, (app.seq, key)))
        }));
    }

    fn recount_peers(&self) {
        let index = &self.index;
        let mut counts = BTreeMap::<_, (u32, u32)>::new();
        for (key, queue) in self.queues.iter() {
            let peers = index.peers_by_terms[&ShareTerms::of(queue)];
            assert_eq!(index.peers_of_queues[key.slot()], (peers, queue.active_below > 0));
            assert_eq!(index.peers[peers].parent, queue.parent());
            let (count, active) = counts.entry(peers).or_default();
            *count += 1;
            *active += u32::from(queue.active_below > 0);
        }
        assert!(index.peers.iter().map(|(key, it)| (key, (it.count, it.active))).eq(counts));
        assert_eq!(index.peers_by_terms.len(), index.peers.len());
    }

    fn recount_apps(&self) {
        let index = &self.index;
        let apps = || self.apps.iter();
        for (key, app) in apps() {
            assert_eq!(app.load, self.load_where(|_, owner| owner == Some(key)));
            let own = self.all_containers().filter(|(_, c)| c.app() == Some(key));
            assert_holds(&app.containers, own.map(|(node, c)| (c.seq, node)));
            let requests = || self.requests.iter().filter(|(_, request)| request.app == key);
            assert_holds(&app.requests, requests().map(|(key, r)| (r.id.clone(), key)));
            let pending = requests().filter(|(_, request)| request.pending() > 0);
            assert_holds(&app.pending, pending.map(|(key, request)| (request.seq, key)));
            let masters = requests().filter(|(_, r)| r.pending() > 0 && r.spec.master);
            assert_eq!(app.pending_masters as usize, masters.count());
            assert_eq!(app.waiting as usize, requests().filter(|(_, r)| r.waiting).count());
            assert_eq!(app.claims as usize, self.all_holds().filter(|it| it.0 == key).count());
            assert!(app.finished.is_none() || !app.containers.is_empty() || app.claims > 0);
        }
        assert_holds(&index.apps, apps().map(|(key, app)| (app.seq, key)));
        assert_holds(&sorted(&index.app_ids), apps().map(|(key, app)| (app.id.clone(), key)));
        let waiting = apps().filter(|(_, app)| app.waiting > 0);
        assert_holds(&index.waiting_apps, waiting.map(|(key, app)| (app.id.clone(), key)));
        let held = apps().filter(|(_, app)| app.is_in_line());
        assert_holds(&index.held_apps, held.map(|(key, app)| (app.seq, key)));
        let awaited = apps().flat_map(|(key, app)| {
            app.awaits.iter().map(move |dependency| ((dependency.clone(), app.seq), key))
        });
        assert_holds(&index.dependents, awaited);
        let mut by_user = BTreeMap::new();
        for (_, app) in apps().filter(|(_, app)| app.is_running()) {
            if let Some(user) = app.spec.counted_user() {
                *by_user.entry(user).or_default() += 1;
            }
        }
        assert_holds(&index.running_by_user, by_user.into_iter());
        let clocked = apps().filter(|(_, app)| app.clocks != Clocks::default());
        assert_holds(&index.clocked_apps, clocked.map(|(key, app)| (app.seq, key)));
    }

    fn recount_gangs(&self) {
        let (mut broken, mut pending) = (Vec::new(), BTreeMap::<_, AlikeGangs>::new());
        for (key, app) in self.apps.iter() {
            let mut parts: Vec<_> = app.requests.values().copied().collect();
            parts.retain(|&it| self.requests[it].spec.min_count > 0);
            parts.sort_by_key(|&it| (!self.requests[it].spec.master, self.requests[it].seq));
            assert_eq!(app.gang.is_some(), !parts.is_empty());
            let Some(gang) = &app.gang else { continue };
            assert_eq!(gang.requests[..], parts);
            let own = || self.gang_containers(key);
            assert_eq!(gang.containers as usize, own().count());
            assert_eq!(gang.members as usize, own().filter(|(_, c)| self.is_member(c)).count());
            let first = self.gang_parts(key).next().map(|(part, _)| part);
            assert_eq!(gang.lead(), first.filter(|_| gang.phase == GangPhase::Pending));
            if gang.fate().is_some() || (gang.phase == GangPhase::Running && first.is_some()) {
                broken.push((app.seq, key));
            }
            if let Some(demand) = gang.demand.as_ref().filter(|_| !app.held) {
                assert_eq!(
                    *demand.shape,
                    GangShape::of(self.gang_parts(key).map(|it| &*it.1.sent))
                );
                let could_fit = self.could_fit_gang(key, &demand.shape);
                assert_eq!(demand.could_fit, could_fit);
                let none = AlikeGangs { apps: Default::default(), could_fit };
                pending.entry(demand.shape.clone()).or_insert(none).apps.insert(key);
            }
        }
        assert_holds(&self.index.broken_gangs, broken.into_iter());
        assert_holds(&self.index.pending_gangs, pending.into_iter());
    }

    fn recount_queues(&self) {
        for (key, queue) in self.queues.iter() {
            let is_below = |app| self.leaf(app).path.contains(&key);
            assert_eq!(queue.load, self.load_where(|_, app| app.is_some_and(is_below)));
            let below = || self.apps.iter().filter(|(app, _)| is_below(*app));
            let active = || below().filter(|(_, app)| app.is_active());
            assert_eq!(queue.active_below as usize, active().count());
            assert_eq!(
                queue.waiting_below as usize,
                below().filter(|(_, a)| a.waiting > 0).count()
            );
            let pending = below().filter(|(_, app)| !app.pending.is_empty());
            assert_eq!(queue.pending_apps, pending.map(|(_, app)| app.seq).collect());
            let running = below().filter(|(_, app)| app.is_running());
            assert_eq!(queue.running_below as usize, running.count());
            assert_eq!(queue.app_count as usize, below().filter(|(_, a)| a.queue == key).count());
            let is_empty = queue.app_count == 0 && queue.children.is_empty();
            let is_vacant = is_empty && self.is_on_demand(&queue.name);
            assert_eq!(self.index.vacant_queues.contains(&queue.name), is_vacant);
            let made = self.on_demand.keys().map(|name| &self.queues[self.index.queues[name]]);
            let on_demand_queues = made.filter(|it| it.path[..it.depth()].contains(&key)).count();
            let mut footprint = Footprint { on_demand_queues, ..Footprint::default() };
            below().for_each(|(_, app)| footprint += self.footprint_of(app));
            assert_eq!(queue.footprint, footprint);
            assert_eq!(queue.masters, self.masters_where(is_below));
            let own = || active().filter(|(_, app)| app.queue == key);
            assert_holds(&queue.active, own().map(|(k, a)| ((Reverse(a.spec.priority), a.seq), k)));
            let holders = own().filter(|(_, app)| !app.containers.is_empty());
            assert_holds(&queue.holders, holders.map(|(k, app)| ((app.spec.priority, app.seq), k)));
            let mut weights = BTreeMap::<_, f64>::new();
            own().for_each(|(_, it)| {
                *weights.entry(it.spec.priority).or_default() += it.spec.weight
            });
            assert!(queue.active_weights.keys().eq(weights.keys()));
            for (kept, weight) in queue.active_weights.values().zip(weights.values()) {
                assert!((kept.value() - weight).abs() <= 1e-12 * weight);
            }
        }
        assert_holds(&self.index.queues, self.queues.iter().map(|(key, q)| (q.name.clone(), key)));
    }
}
