//! Checks a new claim, its victims and the numbers recorded for them.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::Findings;
use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::floors::{FloorResult, FloorStatus, ProposedClaim};
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::victims::Victim;
use crate::checker::model::{Claim, Container, ContainerState, Hold, Id, Model, Node, Request};
use crate::cluster::event::{ClaimMade, VictimWarned};
use crate::cluster::{Event, FloorCheck, Pass, Reason, ReasonKind, Role, Span};

/// Checks one claim against the model as it was just before the claim.
struct ClaimCheck<'c> {
    model: &'c Model<'c>,
    made: &'c ClaimMade,
    request: &'c Request<'c>,
    holds: &'c [Hold],
    /// The containers that are warned, in the order of their warnings.
    warned: &'c [&'c Container<'c>],
    victims: &'c [&'c Victim<'c>],
    findings: &'c mut Findings,
}

impl<'a> CycleCheck<'a> {
    pub fn check_claim_made(&mut self, made: &'a ClaimMade) -> EventResult {
        let warnings = self.take_warnings(made);
        let request = self.find_request(&made.app, &made.request)?;
        let holds = self.find_holds(request, &made.node, &made.members)?;
        if self.model.claims.contains_key(&made.claim) {
            return Err(format!("claim {} is already there", made.claim));
        }
        let slots = warnings.iter().map(|it| self.find_container(&it.node, &it.container));
        let slots: Vec<_> = slots.collect::<EventResult<_>>()?;
        let mut seen = BTreeSet::new();
        if let Some(twice) = slots.iter().position(|slot| !seen.insert(slot)) {
            return Err(format!("{} is warned twice", warnings[twice].container));
        }

        let model = &self.model;
        let warned: Vec<_> =
            slots.iter().map(|&(node, at)| &model.nodes[node].containers[at]).collect();
        let victims = model.as_victims(&warned);
        let claim_check = ClaimCheck {
            model,
            made,
            request: &model.requests[request],
            holds: &holds,
            warned: &warned,
            victims: &victims.iter().collect::<Vec<_>>(),
            findings: &mut self.findings,
        };
        claim_check.judge(&warnings);

        let claim = Claim {
            request,
            is_for_gang: !made.members.is_empty(),
            holds,
            victim_nodes: slots.iter().map(|&(node, _)| node).collect(),
            kill_at: made.kill_at,
            due: false,
            spared: false,
        };
        self.model.add_claim(made.claim, claim);
        self.model.requests[request].mark_served(self.model.now);
        self.model.recent_victims += slots.len() as u32;
        for (node, position) in slots {
            self.model.nodes[node].containers[position].claim = Some(made.claim);
            self.model.set_state(node, position, ContainerState::Warned);
        }
        Ok(())
    }

    fn take_warnings(&mut self, made: &ClaimMade) -> Vec<&'a VictimWarned> {
        let own = |event: &'a Event| match event {
            Event::VictimWarned(warned) if warned.claim == made.claim => Some(&**warned),
            _ => None,
        };
        let warnings: Vec<_> = self.remaining.iter().map_while(own).collect();
        self.remaining = &self.remaining[warnings.len()..];
        warnings
    }
}

impl<'c> ClaimCheck<'c> {
    fn judge(mut self, warnings: &[&VictimWarned]) {
        self.check_gates();
        self.check_gangs_are_whole();
        self.check_just_enough();
        self.check_patience();
        self.check_deadline();
        self.check_choice();
        let proposal = self.model.propose(self.request, self.victims, self.pass());
        let crossed = self.crossed_floors(&proposal);
        let containers = |&victim: &&'c Victim<'c>| {
            victim.containers.iter().map(move |it| ((it.node, it.id), victim))
        };
        let victim_of: BTreeMap<_, _> = self.victims.iter().flat_map(containers).collect();
        for (container, warned) in self.warned.iter().zip(warnings) {
            self.findings.seq += 1;
            let victim = victim_of.get(&(container.node, container.id));
            let Some(victim) = victim.filter(|victim| victim.app != self.request.app) else {
                self.require(false, Rule::Protection, || {
                    format!("{} is of no other app", container.id)
                });
                continue;
            };
            self.check_protection(container, victim.app);
            self.check_cause(&warned.reason, victim.app);
            let results = self.model.floor_results(&proposal, victim).collect();
            self.check_floors(&warned.floors, container, results, &crossed);
        }
    }

    /// The nodes on which the claim holds room.
    fn nodes(&self) -> BTreeSet<Id> {
        self.holds.iter().map(|hold| hold.node).collect()
    }

    fn require(&mut self, holds: bool, rule: Rule, otherwise: impl FnOnce() -> String) {
        self.findings.require(holds, rule, || {
            let who = self.model.request_label(self.request);
            format!("in the claim of {who} on {}, {}", self.made.node, otherwise())
        });
    }

    fn check_gates(&mut self) {
        let model = self.model;
        let request = self.request;
        let mut without_victims = self.nodes();
        self.warned.iter().for_each(|container| _ = without_victims.remove(&container.node));
        let may_have_room =
            without_victims.iter().all(|&node| model.yields_room(&model.nodes[node], request))
                && !self.nodes().iter().any(|&node| model.is_closed(&model.nodes[node], request));
        let gates = [
            (may_have_room, Rule::Reservation, "the room is reserved"),
            (model.may_warn(self.warned.len() as u32), Rule::Limit, "there are too many victims"),
            (request.is_open(), Rule::Demand, "no unit lacks a claim"),
            (!model.entities[request.app].held, Rule::Limit, "the app is held back"),
            (!model.is_out_of_slots(request), Rule::Limit, "the queue has its part of the slots"),
            (!model.is_over_master_cap(request), Rule::Limit, "the masters are at their cap"),
            (model.may_run_together(self.holds), Rule::Locality, "the unit may not run there"),
            (model.is_starved(request), Rule::Cause, "the request is not starved"),
            (model.level_with_room(request).is_none(), Rule::Gate, "the unit fits as it is"),
            (!model.needs_master(request), Rule::Gate, "the app's master is pending"),
            (!model.is_preemption_off(request), Rule::Gate, "preemption is off"),
        ];
        for (holds, rule, otherwise) in gates {
            self.require(holds, rule, || otherwise.into());
        }
    }

    fn check_gangs_are_whole(&mut self) {
        let model = self.model;
        let is_whole = match self.made.members[..] {
            [] => self.request.role == Role::Single,
            _ => model.is_whole_gang(self.request, self.holds),
        };
        self.require(is_whole, Rule::Gang, || "the room is not that of the whole gang".into());
        for victim in self.victims.iter().filter(|it| it.containers.iter().any(|it| it.is_member)) {
            let app = &model.entities[victim.app];
            let staying = app.gang.map_or(0, |gang| gang.staying);
            self.require(victim.containers.len() as i64 >= staying, Rule::Gang, || {
                format!("part of the gang of {app} is left running")
            });
        }
    }

    fn check_just_enough(&mut self) {
        let nodes = self.nodes();
        for victim in self.victims {
            let is_there = victim.containers.iter().any(|it| nodes.contains(&it.node));
            self.require(is_there, Rule::JustEnough, || {
                format!("{} is on no node of the claim", victim.containers[0].id)
            });
        }
        let mut headroom = self.model.headroom(self.holds, self.victims);
        if !headroom.is_enough() {
            self.require(false, Rule::JustEnough, || "the victims do not make the room".into());
        } else if let Some(victim) = headroom.needless(self.victims) {
            let why = || format!("{} could be kept", victim.containers[0].id);
            self.require(false, Rule::JustEnough, why);
        }
    }

    /// A record from before there were passes has none, and was decided as the first would.
    fn pass(&self) -> Pass {
        self.made.choice.pass.unwrap_or(Pass::KeepFloors)
    }

    fn check_patience(&mut self) {
        let model = self.model;
        let request = self.request;
        let is_free = self.victims.is_empty() || !model.is_backing_off(request);
        self.require(is_free, Rule::Patience, || "the app is backing off".into());
        let has_waited = model.has_waited_for(request, self.victims, self.pass());
        self.require(has_waited, Rule::Patience, || "the request has not waited enough".into());
    }

    fn check_deadline(&mut self) {
        let model = self.model;
        let graces = self.victims.iter().map(|victim| model.entities[victim.app].settings.grace);
        let mut due = model.now + graces.max().unwrap_or(Span::ZERO);
        if !self.made.members.is_empty() {
            let containers = self.nodes().into_iter().flat_map(|id| &model.nodes[id].containers);
            let others = containers.filter(|container| container.state == ContainerState::Warned);
            let deadlines = others.filter_map(|it| Some(model.claims.get(&it.claim?)?.kill_at));
            due = deadlines.fold(due, Ord::max);
        }
        let logged = self.made.kill_at;
        self.require(logged == due, Rule::Kill, || {
            format!("the grace ends at {due}, not {logged}")
        });
    }

    fn check_choice(&mut self) {
        let model = self.model;
        let choice = self.made.choice;
        let request = self.request;
        let units = || self.holds.iter().map(|it| (&model.requests[it.request], it.node));
        let is_level = units().all(|(it, node)| it.level_of(&model.nodes[node]) <= choice.locality)
            && units().any(|(it, _)| choice.locality <= it.spec.locality.relax_to);
        let at_level = |node: &&Node| request.level_of(node) <= choice.locality;
        let masters = self.warned.iter().filter(|container| container.master).count();
        let nodes = model.live_nodes().filter(at_level).count();
        let fields = [
            ("locality", is_level),
            ("victims", choice.victims as usize == self.warned.len()),
            ("masters", choice.masters as usize == masters),
            ("outranking", choice.outranking as usize == model.outranking(self.victims)),
            ("lost_work", approx_eq(choice.lost_work, model.lost_work(self.victims))),
            ("nodes_considered", choice.nodes_considered as usize == nodes),
        ];
        self.check_fields(&fields, &choice);
    }

    fn check_protection(&mut self, victim: &Container, app: Id) {
        let exposed = victim.state == ContainerState::Running
            && !victim.placed_this_cycle
            && !self.model.is_protected(victim, app);
        self.require(exposed, Rule::Protection, || format!("{} may not be taken", victim.id));
    }

    fn check_cause(&mut self, reason: &Reason, victim_app: Id) {
        let model = self.model;
        let cause = model.cause_against(self.request, victim_app);
        let Some((entity, kind)) = cause.map(|(id, kind)| (&model.entities[id], kind)) else {
            let other = &model.entities[victim_app];
            return self
                .require(false, Rule::Cause, || format!("there is no cause against {other}"));
        };
        if kind != reason.kind || !entity.is_named(&reason.queue, reason.app.as_ref()) {
            let why = || format!("the cause is the {kind} of {entity}, not {reason:?}");
            return self.require(false, Rule::Cause, why);
        }
        let target = match kind {
            ReasonKind::FairShare | ReasonKind::Priority | ReasonKind::Unrecognized(_) => {
                &entity.fair
            }
            ReasonKind::MinShare => &entity.min_target,
        };
        let fields = [
            ("since", cause.and_then(|it| model.since(self.request, it)) == Some(reason.since)),
            ("usage", model.totals_agree(&reason.usage, &entity.load.usage, target)),
            ("settled", model.totals_agree(&reason.settled, &entity.load.settled, target)),
            ("target", model.portion_agrees(&reason.target, target)),
        ];
        self.check_fields(&fields, reason);
    }

    /// The entities that end under a floor on account of some victim, and how.
    fn crossed_floors(&self, proposal: &ProposedClaim) -> BTreeMap<Id, FloorStatus> {
        let all = self.victims.iter().flat_map(|it| self.model.floor_results(proposal, it));
        all.filter(|it| it.status != FloorStatus::Kept).map(|it| (it.entity, it.status)).collect()
    }

    fn check_floors(
        &mut self,
        recorded: &[FloorCheck],
        victim: &Container,
        floor_results: Vec<FloorResult>,
        crossed: &BTreeMap<Id, FloorStatus>,
    ) {
        let model = self.model;
        self.require(recorded.len() == floor_results.len(), Rule::Record, || {
            format!("{} floors are recorded, of {}", recorded.len(), floor_results.len())
        });
        for result in floor_results.iter().filter(|result| result.status == FloorStatus::Broken) {
            let entity = &model.entities[result.entity];
            let why = || format!("taking {} breaks a floor of {entity}", victim.id);
            self.require(false, Rule::Floor, why);
        }
        for (record, FloorResult { entity: id, after, .. }) in recorded.iter().zip(floor_results) {
            let entity = &model.entities[id];
            let fields = [
                ("the name", entity.is_named(&record.queue, record.app.as_ref())),
                ("share", model.portion_agrees(&record.share, &entity.fair)),
                ("min", model.portion_agrees(&record.min, &entity.min_target)),
                ("before", model.totals_agree(&record.before, &entity.load.settled, &entity.fair)),
                ("after", model.totals_agree(&record.after, &after, &entity.fair)),
                ("crossed", record.crossed == crossed.contains_key(&id)),
                ("waived", record.waived == (crossed.get(&id) == Some(&FloorStatus::Waived))),
            ];
            self.check_fields(&fields, record);
        }
    }

    fn check_fields(&mut self, fields: &[(&str, bool)], record: &dyn std::fmt::Debug) {
        for (field, holds) in fields {
            self.require(*holds, Rule::Record, || format!("{field} is wrong in {record:?}"));
        }
    }
}
