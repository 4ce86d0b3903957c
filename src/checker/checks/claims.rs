//! Checks a new claim, its victims and the numbers recorded for them.

use std::collections::BTreeMap;

use super::findings::Findings;
use super::{CycleCheck, EventResult};
use crate::checker::Rule;
use crate::checker::model::floors::{FloorResult, FloorStatus, ProposedClaim};
use crate::checker::model::quantities::approx_eq;
use crate::checker::model::{Claim, Container, ContainerState, Id, Model, Node, Request};
use crate::cluster::event::{ClaimMade, VictimWarned};
use crate::cluster::{Event, FloorCheck, Pass, Reason, ReasonKind, Span};

/// Checks one claim against the model as it was just before the claim.
struct ClaimCheck<'c> {
    model: &'c Model<'c>,
    made: &'c ClaimMade,
    request: &'c Request<'c>,
    node: &'c Node<'c>,
    victims: Vec<&'c Container<'c>>,
    findings: &'c mut Findings,
}

impl<'a> CycleCheck<'a> {
    pub fn check_claim_made(&mut self, made: &'a ClaimMade) -> EventResult {
        let warnings = self.take_warnings(made);
        let node = self.find_node(&made.node)?;
        let request = self.find_request(&made.app, &made.request)?;
        if self.model.claims.contains_key(&made.claim) {
            return Err(format!("claim {} is already there", made.claim));
        }
        let mut slots = Vec::new();
        for warned in &warnings {
            let slot = self.find_container(&warned.node, &warned.container)?;
            if slots.contains(&slot) {
                return Err(format!("{} is warned twice", warned.container));
            }
            self.findings.require(slot.0 == node, Rule::JustEnough, || {
                format!("{} is on {}, not on {}", warned.container, warned.node, made.node)
            });
            slots.push(slot);
        }

        let model = &self.model;
        let claim_check = ClaimCheck {
            model,
            made,
            request: &model.requests[request],
            node: &model.nodes[node],
            victims: slots.iter().map(|&(node, at)| &model.nodes[node].containers[at]).collect(),
            findings: &mut self.findings,
        };
        claim_check.judge(&warnings);

        let claim = Claim { request, node, kill_at: made.kill_at, due: false, spared: false };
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

impl ClaimCheck<'_> {
    fn judge(mut self, warnings: &[&VictimWarned]) {
        self.check_gates();
        self.check_just_enough();
        self.check_patience();
        self.check_deadline();
        self.check_choice();
        let crossed = self.crossed_floors();
        for (victim, warned) in self.victims.clone().into_iter().zip(warnings) {
            self.findings.seq += 1;
            let Some(app) = victim.app.filter(|&app| app != self.request.app) else {
                self.require(false, Rule::Protection, || {
                    format!("{} is of no other app", victim.id)
                });
                continue;
            };
            self.check_protection(victim, app);
            self.check_cause(&warned.reason, app);
            self.check_floors(&warned.floors, (victim, app), &crossed);
        }
    }

    fn require(&mut self, holds: bool, rule: Rule, otherwise: impl FnOnce() -> String) {
        self.findings.require(holds, rule, || {
            let who = self.model.request_label(self.request);
            format!("in the claim of {who} on {}, {}", self.node.id, otherwise())
        });
    }

    fn check_gates(&mut self) {
        let model = self.model;
        let request = self.request;
        let may_have_room = !self.victims.is_empty() || model.yields_room(self.node, request);
        let gates = [
            (may_have_room, Rule::Reservation, "the room is reserved"),
            (model.may_warn(self.victims.len() as u32), Rule::Limit, "there are too many victims"),
            (request.pending() > request.claims, Rule::Demand, "no unit lacks a claim"),
            (!model.entities[request.app].held, Rule::Limit, "the app is held back"),
            (!model.is_out_of_slots(request), Rule::Limit, "the queue has its part of the slots"),
            (!model.is_over_master_cap(request), Rule::Limit, "the masters are at their cap"),
            (request.may_run_on(self.node), Rule::Locality, "the unit may not run there"),
            (model.is_starved(request), Rule::Cause, "the request is not starved"),
            (model.level_with_room(request).is_none(), Rule::Gate, "the unit fits as it is"),
            (!model.needs_master(request), Rule::Gate, "the app's master is pending"),
            (!model.is_preemption_off(), Rule::Gate, "preemption is off"),
        ];
        for (holds, rule, otherwise) in gates {
            self.require(holds, rule, || otherwise.into());
        }
    }

    fn check_just_enough(&mut self) {
        let enough = self.model.is_enough(self.request, self.node, &self.victims);
        self.require(enough, Rule::JustEnough, || "the victims do not make the room".into());
        if let Some(victim) = self.model.needless_victim(self.request, self.node, &self.victims) {
            self.require(false, Rule::JustEnough, || format!("{} could be kept", victim.id));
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
        let has_waited = model.has_waited_for(request, &self.victims, self.pass());
        self.require(has_waited, Rule::Patience, || "the request has not waited enough".into());
    }

    fn floor_results(&self, victim: (&Container, Id)) -> Vec<FloorResult> {
        let request = self.request;
        let victims = &self.victims;
        let proposal = ProposedClaim { request, victims, pass: self.pass(), ignore_clocks: false };
        self.model.floor_results(proposal, victim).collect()
    }

    fn check_deadline(&mut self) {
        let apps = self.victims.iter().filter_map(|victim| victim.app);
        let grace = apps.map(|app| self.model.entities[app].settings.grace).max();
        let logged = self.made.kill_at;
        let due = self.model.now + grace.unwrap_or(Span::ZERO);
        self.require(logged == due, Rule::Kill, || {
            format!("the grace ends at {due}, not {logged}")
        });
    }

    fn check_choice(&mut self) {
        let choice = self.made.choice;
        let request = self.request;
        let levels = request.level_of(self.node)..=request.spec.locality.relax_to;
        let at_level = |node: &&Node| request.level_of(node) <= choice.locality;
        let masters = self.victims.iter().filter(|victim| victim.master).count();
        let nodes = self.model.live_nodes().filter(at_level).count();
        let fields = [
            ("locality", levels.contains(&choice.locality)),
            ("victims", choice.victims as usize == self.victims.len()),
            ("masters", choice.masters as usize == masters),
            ("lost_work", approx_eq(choice.lost_work, self.model.lost_work(&self.victims))),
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
        let cause = model.cause(self.request, model.branch(self.request.app, victim_app));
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
            ReasonKind::FairShare | ReasonKind::Priority => &entity.fair,
            ReasonKind::MinShare => &entity.min_target,
        };
        let fields = [
            ("since", entity.clock(kind).0 == Some(reason.since)),
            ("usage", model.totals_agree(&reason.usage, &entity.load.usage, target)),
            ("settled", model.totals_agree(&reason.settled, &entity.load.settled, target)),
            ("target", model.portion_agrees(&reason.target, target)),
        ];
        self.check_fields(&fields, reason);
    }

    /// The entities that end under a floor on account of some victim, and how.
    fn crossed_floors(&self) -> BTreeMap<Id, FloorStatus> {
        let owned = self.victims.iter().filter_map(|&victim| Some((victim, victim.app?)));
        let all = owned.flat_map(|victim| self.floor_results(victim));
        all.filter(|it| it.status != FloorStatus::Kept).map(|it| (it.entity, it.status)).collect()
    }

    fn check_floors(
        &mut self,
        recorded: &[FloorCheck],
        (victim, app): (&Container, Id),
        crossed: &BTreeMap<Id, FloorStatus>,
    ) {
        let model = self.model;
        let floor_results = self.floor_results((victim, app));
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
