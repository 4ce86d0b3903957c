//! A node that can be slow, deaf or absent.

use super::generator::Generator;
use super::harness::{Harness, parse};
use crate::cluster::command::{Command, Exit, Heartbeat, Reported};
use crate::cluster::{Name, Span, Time};

pub struct Agent {
    pub id: Name,
    pub report: Heartbeat,
    pub heard_at: Time,
    pub silent_until: Time,
    /// The chance in a hundred that it misses a reply, or puts off an order.
    pub drop_rate: u32,
}

impl Agent {
    pub fn new(id: &str, random: &mut Generator, now: Time) -> Self {
        let (id, drop_rate) = (Name::known(id), random.pick(&[0, 0, 10, 30, 70]));
        let mut agent =
            Self { id, report: Heartbeat::default(), heard_at: now, silent_until: now, drop_rate };
        agent.refit(random);
        agent
    }

    pub fn refit(&mut self, random: &mut Generator) {
        self.report.rack = random.rack().map(Name::known);
        self.report.labels = parse(random.labels());
        self.report.capacity = parse(random.capacity());
        self.report.interval = random.percent(40).then_some(Span::seconds(2));
    }

    pub fn beat(&mut self, harness: &mut Harness, random: &mut Generator) {
        if harness.now < self.silent_until {
            return;
        }
        self.report.seq = Some(self.report.seq.map_or(0, |seq| seq + 1));
        harness
            .execute(Command::Heartbeat { node: self.id.clone(), report: self.report.clone() })
            .unwrap();
        self.heard_at = harness.now;
        if random.percent(self.drop_rate) {
            return;
        }
        self.report.exited.clear();
        let orders = harness.cluster.orders(&self.id);
        for start in orders.start {
            if !random.percent(self.drop_rate) {
                self.report.containers.push(Reported {
                    app: Some(start.app),
                    request: Some(start.request),
                    index: Some(start.index),
                    resources: Some(start.resources),
                    ..Reported::by_id(start.id)
                });
            }
        }
        for warning in orders.warn {
            if self.drop_rate > 0 && random.percent(15) {
                self.stop(&warning.id, random.pick(&[0, 143]));
            }
        }
        for kill in orders.kill {
            if !random.percent(self.drop_rate) {
                self.stop(&kill.id, 137);
            }
        }
    }

    pub fn stop(&mut self, id: &Name, code: i64) {
        if let Some(position) = self.report.containers.iter().position(|own| own.id == *id) {
            self.report.containers.remove(position);
            self.report.exited.push(Exit::with_code(id.clone(), code));
        }
    }
}
