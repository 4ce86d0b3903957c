//! A node that can be slow, deaf or absent.

use super::generator::Dice;
use super::harness::{Rig, parse};
use crate::cluster::command::{Command, Exit, Heartbeat, Reported};
use crate::cluster::{Name, Span, Time};

pub struct Agent {
    pub id: Name,
    pub report: Heartbeat,
    pub heard_at: Time,
    pub silent_until: Time,
    /// The chance in a hundred that it misses a reply, or puts off an order.
    pub sloth: u32,
}

impl Agent {
    pub fn new(id: &str, dice: &mut Dice, now: Time) -> Self {
        let (id, sloth) = (Name::known(id), dice.pick(&[0, 0, 10, 30, 70]));
        let mut agent =
            Self { id, report: Heartbeat::default(), heard_at: now, silent_until: now, sloth };
        agent.refit(dice);
        agent
    }

    pub fn refit(&mut self, dice: &mut Dice) {
        self.report.rack = dice.rack().map(Name::known);
        self.report.labels = parse(dice.labels());
        self.report.capacity = parse(dice.capacity());
        self.report.interval = dice.percent(40).then_some(Span::seconds(2));
    }

    pub fn beat(&mut self, rig: &mut Rig, dice: &mut Dice) {
        if rig.now < self.silent_until {
            return;
        }
        self.report.seq = Some(self.report.seq.map_or(0, |seq| seq + 1));
        rig.execute(Command::Heartbeat { node: self.id.clone(), report: self.report.clone() })
            .unwrap();
        self.heard_at = rig.now;
        if dice.percent(self.sloth) {
            return;
        }
        self.report.exited.clear();
        let orders = rig.cluster.orders(&self.id);
        for start in orders.start {
            if !dice.percent(self.sloth) {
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
            if self.sloth > 0 && dice.percent(15) {
                self.stop(&warning.id, dice.pick(&[0, 143]));
            }
        }
        for kill in orders.kill {
            if !dice.percent(self.sloth) {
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
