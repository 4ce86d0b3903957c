//! The simulator's node with faults around it: it can fall silent, miss replies and orders, and
//! run containers that the service never placed.

use super::generator::Generator;
use super::harness::{Harness, parse};
use crate::cluster::command::{Command, Heartbeat, Orders, Reported};
use crate::cluster::{Name, Resources, Span, Time};
use crate::sim::Node;

pub struct FaultyNode {
    pub inner: Node,
    rack: Option<Name>,
    /// How often it promises to report.
    pub interval: Option<Span>,
    heartbeats_sent: u64,
    /// When it last sent a heartbeat.
    pub heard_at: Time,
    pub silent_until: Time,
    /// The chance in a hundred that it misses a reply, or ignores an order until it is repeated.
    pub drop_rate: u32,
}

impl FaultyNode {
    pub fn new(id: &str, random: &mut Generator, now: Time) -> Self {
        let mut node = Self {
            inner: Node::new(Name::known(id), Resources::default()),
            rack: None,
            interval: None,
            heartbeats_sent: 0,
            heard_at: now,
            silent_until: now,
            drop_rate: random.pick(&[0, 0, 10, 30, 70]),
        };
        node.reconfigure(random);
        node
    }

    /// Draws a new rack, labels, capacity and interval.
    pub fn reconfigure(&mut self, random: &mut Generator) {
        self.rack = random.rack().map(Name::known);
        self.inner.labels = parse(random.labels());
        self.inner.capacity = parse(random.capacity());
        self.interval = random.percent(40).then_some(Span::seconds(2));
    }

    /// Runs a container that was never ordered, in place of any that has its id.
    pub fn start_stray(&mut self, stray: Reported, now: Time) {
        self.inner.running.retain(|it| it.report.id != stray.id);
        self.inner.start(stray, now, None);
    }

    pub fn heartbeat(&mut self, harness: &mut Harness, random: &mut Generator) {
        if harness.now < self.silent_until {
            return;
        }
        let mut report = Heartbeat {
            rack: self.rack.clone(),
            interval: self.interval,
            seq: Some(self.heartbeats_sent),
            ..self.inner.heartbeat(harness.now)
        };
        // One node in five protects its first container, for four heartbeats in every eight.
        if let Some(first) = report.containers.first_mut() {
            first.protected = self.drop_rate == 10 && self.heartbeats_sent % 8 < 4;
        }
        // Another gives what it kills until the end of the minute.
        let minute_ends = Time::from_millis((harness.now.millis() / 60_000 + 1) * 60_000);
        report
            .containers
            .iter_mut()
            .for_each(|it| it.gone_by = (self.drop_rate == 30).then_some(minute_ends));
        harness.execute(Command::Heartbeat { node: self.inner.id.clone(), report }).unwrap();
        self.heartbeats_sent += 1;
        self.heard_at = harness.now;
        if !random.percent(self.drop_rate) {
            self.obey_some(harness.cluster.orders(&self.inner.id), harness.now, random);
        }
    }

    fn obey_some(&mut self, mut orders: Orders, now: Time, random: &mut Generator) {
        orders.start.retain(|_| !random.percent(self.drop_rate));
        // A warned container may exit before it is killed.
        let mut early_exits = Vec::new();
        for warning in &orders.warn {
            if self.drop_rate > 0 && random.percent(15) {
                early_exits.push((warning.id.clone(), random.pick(&[0, 143])));
            }
        }
        orders.kill.retain(|_| !random.percent(self.drop_rate));

        self.inner.obey(&orders, now);
        for (id, code) in early_exits {
            self.inner.stop(&id, code);
        }
        // The service needs more than the id to adopt a container that it has forgotten.
        for start in orders.start {
            let started = self.inner.running.iter_mut().find(|it| it.report.id == start.id);
            started.unwrap().report = Reported {
                app: Some(start.app),
                request: Some(start.request),
                index: Some(start.index),
                resources: Some(start.resources),
                ..Reported::by_id(start.id)
            };
        }
    }
}
