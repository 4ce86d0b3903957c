//! Checks the placement of a container, or of all the members of a gang.

use std::collections::BTreeSet;

use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::quantities::fits_within;
use crate::checker::model::{Container, ContainerState, Hold, Id};
use crate::cluster::event::{ContainerPlaced, GangStarted};
use crate::cluster::{Event, GangPhase, Role};

impl<'a> CycleCheck<'a> {
    pub(super) fn check_container_placed(&mut self, placed: &'a ContainerPlaced) -> EventResult {
        let hold = self.find_hold(&placed.app, &placed.request, &placed.node)?;
        let request = &self.model.requests[hold.request];
        let is_single = request.role == Role::Single && placed.index >= request.spec.min_count;
        self.findings.require(is_single, Rule::Gang, || {
            format!("{} is placed without its gang", self.model.request_label(request))
        });
        self.check_units(hold.request, &[placed], &[hold])
    }

    pub(super) fn check_gang_started(&mut self, started: &'a GangStarted) -> EventResult {
        let app = self.find_entity("", Some(&started.app))?;
        let lead = self.model.lead(app).ok_or("the app has no pending gang")?;
        let own = |event: &'a Event| match event {
            Event::ContainerPlaced(placed) if placed.app == started.app => Some(placed),
            _ => None,
        };
        let members = self.model.pending_members(app) as usize;
        let placed: Vec<_> = self.remaining.iter().map_while(own).take(members).collect();
        self.remaining = &self.remaining[placed.len()..];
        let holds = placed.iter().map(|it| self.find_hold(&it.app, &it.request, &it.node));
        let holds: Vec<_> = holds.collect::<EventResult<_>>()?;

        let model = &self.model;
        let is_member = |(placed, hold): (&&ContainerPlaced, &Hold)| {
            placed.index < model.requests[hold.request].spec.min_count
        };
        let is_whole = model.is_whole_gang(&model.requests[lead], &holds)
            && placed.iter().zip(&holds).all(is_member)
            && placed.iter().all(|it| it.claim == placed[0].claim);
        self.findings.require(is_whole, Rule::Gang, || {
            format!("the gang of {} is not started whole", started.app)
        });
        if !placed.is_empty() {
            self.check_peers(started, &placed, &holds);
            self.check_units(lead, &placed, &holds)?;
        }
        self.model.set_phase(app, GangPhase::Running);
        self.model.confine(app, started.domain.as_ref());
        self.model.requests[lead].mark_served(self.model.now);
        Ok(())
    }

    fn check_peers(&mut self, started: &GangStarted, placed: &[&ContainerPlaced], holds: &[Hold]) {
        let model = &self.model;
        let mut by_rank: Vec<_> = placed.iter().zip(holds).collect();
        by_rank.sort_by_key(|(placed, hold)| {
            let request = &model.requests[hold.request];
            (!request.spec.master, request.seq, placed.index)
        });
        let nodes = by_rank.iter().map(|(_, hold)| &model.nodes[hold.node]);
        let same = model.same(model.requests[holds[0].request].app);
        let domain = same.and_then(|same| model.nodes[holds[0].node].value_of(same));
        let is_true = nodes.map(|node| node.address.unwrap_or(node.id)).eq(&started.peers)
            && domain == started.domain.as_ref();
        self.findings.require(is_true, Rule::Gang, || {
            format!("the peers or the domain of {} are not those of its nodes", started.app)
        });
    }

    /// Checks the one unit of a request, or the members of the gang that it leads.
    fn check_units(
        &mut self,
        id: Id,
        placed: &[&'a ContainerPlaced],
        holds: &[Hold],
    ) -> EventResult {
        let mut on_held_room = false;
        let mut claimed_nodes = BTreeSet::new();
        let claimed = placed[0].claim;
        if let Some(granted) = claimed {
            let vacated =
                self.find_claim(granted).map(|_| self.model.victims(granted).count() == 0)?;
            let mut claim = self.end_claim(granted)?;
            let mut used = holds.to_vec();
            used.sort_unstable();
            claim.holds.sort_unstable();
            let is_for_gang = self.model.requests[id].role == Role::Lead;
            if (claim.request, claim.is_for_gang) != (id, is_for_gang)
                || !claim.holds.iter().map(|it| it.request).eq(used.iter().map(|it| it.request))
            {
                return Err(format!("claim {granted} is for other units"));
            }
            on_held_room = claim.holds == used && vacated && !claim.spared;
            claimed_nodes.extend(claim.holds.iter().map(|hold| hold.node));
        }
        let model = &self.model;
        let unclaimed = holds.iter().filter(|hold| !claimed_nodes.contains(&hold.node));
        let unclaimed = unclaimed.map(|hold| &model.nodes[hold.node]);
        let access = model.access(&model.requests[id], unclaimed.clone());
        for node in unclaimed {
            self.findings.require(access.includes(node), Rule::Reservation, || {
                format!("{} is reserved for another, and this is no backfill", node.id)
            });
        }
        self.check_wanted_there(id, holds, claimed.is_some());
        for (placed, &hold) in placed.iter().zip(holds) {
            self.check_room(hold, on_held_room);
            self.start_container(placed, hold);
        }
        Ok(())
    }

    fn start_container(&mut self, placed: &'a ContainerPlaced, hold: Hold) {
        let now = self.model.now;
        let request = &mut self.model.requests[hold.request];
        let is_member = placed.index < request.spec.min_count;
        request.granted += 1;
        request.unplaced_members -= i64::from(is_member);
        if placed.claim.is_none() {
            request.mark_served(now);
        }
        let container = Container {
            id: &placed.container,
            node: hold.node,
            app: Some(request.app),
            request: Some(hold.request),
            is_of_gang: request.spec.min_count > 0,
            is_member,
            size: request.unit.clone(),
            master: request.spec.master,
            started_at: now,
            at_stake_since: now,
            limit_at: request.time_limit.map(|limit| now + limit),
            reported: false,
            protected: false,
            placed_this_cycle: true,
            state: ContainerState::Running,
            claim: None,
        };
        self.model.add_container(container);
    }

    /// A unit that takes the room held for it is checked against `usage` only, and not `settled`.
    fn check_room(&mut self, Hold { request, node }: Hold, on_held_room: bool) {
        let model = &self.model;
        let findings = &mut self.findings;
        let request = &model.requests[request];
        let node = &model.nodes[node];
        let ask = &request.unit;
        let who = || model.request_label(request);
        if !fits_within(&node.load.usage, ask, &node.capacity) {
            findings.report(Rule::Capacity, format!("{} overfills {}", who(), node.id));
        } else if !on_held_room && !fits_within(&node.load.settled, ask, &node.capacity) {
            findings.report(Rule::HeldRoom, format!("{} takes held room on {}", who(), node.id));
        }
        for queue in model.path(request.app) {
            let fits = queue.has_room(&queue.load.usage, ask)
                && (on_held_room || queue.has_room(&queue.load.settled, ask));
            findings
                .require(fits, Rule::QueueMax, || format!("{} takes {queue} past its max", who()));
        }
    }

    fn check_wanted_there(&mut self, request: Id, holds: &[Hold], claimed: bool) {
        let model = &self.model;
        let findings = &mut self.findings;
        let request = &model.requests[request];
        let who = || model.request_label(request);
        let is_wanted = if claimed { request.pending() > 0 } else { request.is_open() };
        findings.require(is_wanted, Rule::Demand, || format!("{} has no unit to place", who()));
        let is_let_in = !model.entities[request.app].held
            && !model.is_out_of_slots(request)
            && !model.is_over_master_cap(request);
        findings.require(claimed || is_let_in, Rule::Limit, || format!("{} is held back", who()));
        findings.require(model.may_run_together(holds), Rule::Locality, || {
            let nodes: BTreeSet<_> = holds.iter().map(|it| &**model.nodes[it.node].id).collect();
            format!("{} may not run on {}", who(), Vec::from_iter(nodes).join(", "))
        });
        for hold in holds.iter().filter(|_| !claimed) {
            let node = &model.nodes[hold.node];
            let relaxed =
                model.has_relaxed_to(request, model.requests[hold.request].level_of(node));
            findings.require(relaxed, Rule::Locality, || {
                format!("{} has not waited long enough to run on {}", who(), node.id)
            });
        }
    }
}
