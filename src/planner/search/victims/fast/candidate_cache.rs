//! The containers that some claimant might take, node by node.
//!
//! The cheapest victims are nearly always young, so a node is first judged by its youngest few.
//! Throughout the search, a container's age is the time that it has at stake.

use std::sync::Arc;

use super::floor_cache::{Home, Shields};
use crate::cluster::{Amounts, AppKey, Cluster, Container, NodeKey, Pass, Seq, Size, Time};
use crate::planner::policy::floors::{available, is_protected};
use crate::planner::search::victims::Protection;
use crate::planner::search::victims::set_cover::Cost;

/// How many containers of a node a glance takes in, besides a sixteenth of them all.
const GLANCE: usize = 4;

pub struct Offer {
    /// Its position among the node's containers.
    pub position: usize,
    pub app: AppKey,
    pub home: Home,
    pub size: Arc<Size>,
    /// Its largest fraction of any resource of the cluster.
    pub fraction: f64,
    pub seconds: f64,
    pub master: bool,
    /// A floor keeps it from any claimant that forks off nearer to the root than this.
    pub least_depth: usize,
}

impl Offer {
    pub fn new(
        cluster: &Cluster,
        now: Time,
        (position, container): (usize, &Container),
        app: AppKey,
        (home, least_depth): (Home, usize),
    ) -> Self {
        Self {
            position,
            app,
            home,
            size: container.size.clone(),
            fraction: container.size.dominant_fraction(&cluster.capacity),
            seconds: (now - container.at_stake_since).as_seconds(),
            master: container.master,
            least_depth,
        }
    }

    pub fn cost(&self) -> Cost {
        Cost { masters: self.master.into(), work: self.seconds * self.fraction, victims: 1 }
    }
}

pub struct Offers {
    /// Youngest first.
    pub list: Vec<Offer>,
    /// How many containers have not been looked at, and how long the youngest of those has run.
    pub unseen: usize,
    pub unseen_seconds: f64,
    /// Once all are seen: the most that any one holds of each resource, and the least work.
    pub extremes: Option<Box<(Amounts, f64)>>,
    /// Whether the floors must be asked about each again.
    is_stale: bool,
}

#[derive(Clone, Copy)]
pub enum Depth {
    Glance,
    All,
}

pub struct Appraiser {
    pub protection: Protection,
    pub now: Time,
    pub last_before_cycle: Seq,
    pub spared: Option<Seq>,
    pub shields: Shields,
    /// By the slot of the node.
    offers: Vec<Option<Offers>>,
}

impl Appraiser {
    pub fn new(pass: Pass, protection: Protection, now: Time, last_before_cycle: Seq) -> Self {
        let shields = Shields::new(pass);
        Self { protection, now, last_before_cycle, spared: None, shields, offers: Vec::new() }
    }

    pub fn appraise(
        &mut self,
        cluster: &Cluster,
        position: usize,
        container: &Container,
    ) -> Option<Offer> {
        let app = available(container, self.last_before_cycle);
        let app = app.filter(|_| Some(container.seq) != self.spared)?;
        let (home, least_depth) = self.shields.least_depth(cluster, app, &container.size)?;
        let is_safe = || is_protected(cluster, &cluster.queues[home.leaf], container, self.now);
        if self.protection == Protection::Honoured && is_safe() {
            return None;
        }
        Some(Offer::new(cluster, self.now, (position, container), app, (home, least_depth)))
    }

    pub fn offers(&mut self, cluster: &Cluster, node: NodeKey, depth: Depth) -> &Offers {
        self.offers.resize_with(cluster.nodes.slots(), || None);
        let known = &self.offers[node.slot()];
        let suffices = |known: &Offers| {
            !known.is_stale && (known.unseen == 0 || matches!(depth, Depth::Glance))
        };
        if !known.as_ref().is_some_and(suffices) {
            self.gather(cluster, node, depth);
        }
        self.offers[node.slot()].as_ref().expect("they were gathered")
    }

    /// All offers of a node, less those that the floors have closed over since they were gathered.
    pub fn current_offers(&mut self, cluster: &Cluster, node: NodeKey) -> &Offers {
        if self.shields.have_tightened() {
            self.ask_floors_again(node);
        }
        self.offers(cluster, node, Depth::All)
    }

    pub fn ask_floors_again(&mut self, node: NodeKey) {
        if let Some(Some(offers)) = self.offers.get_mut(node.slot()) {
            offers.is_stale = true;
        }
    }

    pub fn forget(&mut self, node: NodeKey) {
        if let Some(offers) = self.offers.get_mut(node.slot()) {
            *offers = None;
        }
    }

    fn gather(&mut self, cluster: &Cluster, node: NodeKey, depth: Depth) {
        let containers = &cluster.nodes[node].containers;
        let (mut list, from) = match self.offers[node.slot()].take() {
            Some(known) if !known.is_stale => (known.list, known.unseen),
            _ => (Vec::new(), containers.len()),
        };
        let unseen = match depth {
            Depth::Glance => from.saturating_sub(GLANCE + from / 16),
            Depth::All => 0,
        };
        list.reserve_exact(from - unseen);
        let positions = (unseen..from).rev();
        list.extend(positions.filter_map(|at| self.appraise(cluster, at, &containers[at])));

        let age = |container: &Container| (self.now - container.at_stake_since).as_seconds();
        let unseen_seconds = containers[..unseen].last().map_or(0.0, age);
        let extremes = (unseen == 0).then(|| Box::new(extremes(&list)));
        self.offers[node.slot()] =
            Some(Offers { list, unseen, unseen_seconds, extremes, is_stale: false });
    }
}

fn extremes(offers: &[Offer]) -> (Amounts, f64) {
    let (mut largest, mut least_work) = (Amounts::default(), f64::INFINITY);
    for offer in offers {
        least_work = least_work.min(offer.cost().work);
        for kind in offer.size.kinds {
            largest[kind] = largest[kind].max(offer.size[kind]);
        }
    }
    (largest, least_work)
}
