//! What a queue's tenants have added to the state, which is limited.

use std::ops::{AddAssign, SubAssign};

use crate::cluster::log::{AppSpec, RequestSpec};
use crate::cluster::types::{Name, limits};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Footprint {
    pub apps: usize,
    pub requests: usize,
    pub request_bytes: usize,
    pub on_demand_queues: usize,
}

impl Footprint {
    const NONE: Self = Self { apps: 0, requests: 0, request_bytes: 0, on_demand_queues: 0 };
    pub const QUEUE: Self = Self { on_demand_queues: 1, ..Self::NONE };

    pub fn of_app(spec: &AppSpec) -> Self {
        Self { apps: 1, request_bytes: bytes_of(spec.dependencies()), ..Self::NONE }
    }

    pub fn of_requests<'a>(specs: impl IntoIterator<Item = &'a RequestSpec>) -> Self {
        let mut sum = Self::NONE;
        for spec in specs {
            let locality = &spec.locality;
            let places = locality.nodes.iter().chain(&locality.racks).chain(&locality.avoid);
            let names =
                places.chain(locality.labels.keys()).chain(locality.labels.values().flatten());
            sum.requests += 1;
            sum.request_bytes += spec.payload_bytes() + bytes_of(names.chain(&spec.container_ids));
        }
        sum
    }
}

fn bytes_of<'a>(names: impl Iterator<Item = &'a Name>) -> usize {
    names.map(|name| name.len() + limits::BYTES_PER_NAME).sum()
}

impl AddAssign for Footprint {
    fn add_assign(&mut self, other: Self) {
        self.apps += other.apps;
        self.requests += other.requests;
        self.request_bytes += other.request_bytes;
        self.on_demand_queues += other.on_demand_queues;
    }
}

impl SubAssign for Footprint {
    fn sub_assign(&mut self, other: Self) {
        self.apps -= other.apps;
        self.requests -= other.requests;
        self.request_bytes -= other.request_bytes;
        self.on_demand_queues -= other.on_demand_queues;
    }
}
