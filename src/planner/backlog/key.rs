//! Where a request goes in its cohort's tree, and when its turn comes.

use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::cluster::{AppKey, Cluster, Level, Request, RequestKey, RequestSpec, Seq, Size};

/// A request's place in line: by its app's age, then masters, priority and its own age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u128);

impl Position {
    pub const END: Self = Self(u128::MAX);
    const SEQ_BITS: u32 = 47;
    const APP_SHIFT: u32 = 1 + i32::BITS + Self::SEQ_BITS;

    pub fn of(cluster: &Cluster, request: &Request) -> Self {
        let priority = u128::from(i32::MAX.abs_diff(request.spec.priority));
        let urgency = u128::from(!request.spec.master) << i32::BITS | priority;
        let app = u128::from(cluster.apps[request.app].seq);
        Self(app << Self::APP_SHIFT | urgency << Self::SEQ_BITS | u128::from(request.seq))
    }

    /// The `seq` of the app.
    pub fn app(self) -> Seq {
        (self.0 >> Self::APP_SHIFT) as Seq
    }

    /// The first position that a request of the app can have.
    pub fn start_of_app(self) -> Self {
        Self(u128::from(self.app()) << Self::APP_SHIFT)
    }

    /// The first position after all the requests of the app.
    pub fn after_app(self) -> Self {
        Self(u128::from(self.app() + 1) << Self::APP_SHIFT)
    }
}

/// What some requests of one cohort have in common. Each step includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Nothing,
    /// They want the same resources, in any amounts, and agree in `master` and `never_preempts`.
    Kinds,
    /// They may run on the same nodes, but for those that they `avoid`.
    Site,
    Ask,
    /// They are one class: only their age and their time limit tell them apart.
    Class,
}

/// Each field takes requests that agree in it one step of [`Likeness`] further.
#[derive(Clone)]
pub struct Key {
    kinds: u128,
    site: u128,
    ask: Arc<Size>,
    locality: u128,
    position: Position,
}

/// One bit of a key. The lesser of two comes first in the key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bit {
    /// What two keys share if this is the first bit in which they differ.
    pub likeness: Likeness,
    from_top: u8,
    /// The amounts of an ask are interleaved, so that a subtree is narrow in all of them.
    resource: u8,
}

impl Key {
    pub fn of(cluster: &Cluster, request: &Request) -> Self {
        let locality = &request.spec.locality;
        let position = Position::of(cluster, request);
        let kinds = request.ask.kinds.into_iter().fold(0, |bits, kind| bits | 4 << kind);
        let flags = u128::from(request.spec.never_preempts) << 1 | u128::from(request.spec.master);
        let has_reserved = request.waited.lapses > 0 || cluster.reservation(request).is_some();
        let pin = (locality.relax_to != Level::Any).then_some((
            locality.relax_to,
            &locality.nodes,
            &locality.racks,
        ));
        let is_confined = pin.is_some() || !locality.labels.is_empty();
        Self {
            // Reservations give a request rules of its own. No set of kinds looks like a position.
            kinds: match cluster.demand_of(request) {
                _ if has_reserved => position.0,
                Some(demand) => gang_digest(cluster, request.app, demand.lead),
                None => kinds | flags,
            },
            site: if is_confined { digest(&(pin, &locality.labels)) } else { 0 },
            ask: request.ask.clone(),
            locality: if locality.is_anywhere() { 0 } else { digest(locality) },
            position,
        }
    }

    pub fn has(&self, bit: Bit) -> bool {
        self.word(bit.likeness, bit.resource) << bit.from_top > u128::MAX / 2
    }

    pub fn first_difference(&self, other: &Self) -> Bit {
        let difference = |likeness, resource| {
            let differing = self.word(likeness, resource) ^ other.word(likeness, resource);
            let from_top = differing.leading_zeros() as u8;
            (differing != 0).then_some(Bit { likeness, from_top, resource })
        };
        let fields = [Likeness::Nothing, Likeness::Kinds, Likeness::Ask, Likeness::Class];
        let amounts = self.ask.kinds.into_iter().map(|kind| (Likeness::Site, kind as u8));
        let words = fields.into_iter().map(|likeness| (likeness, 0)).chain(amounts);
        let differences = words.filter_map(|(likeness, resource)| difference(likeness, resource));
        differences.min().expect("no two requests have the same position")
    }

    /// The field that tells apart keys which share only `likeness`.
    fn word(&self, likeness: Likeness, resource: u8) -> u128 {
        match likeness {
            Likeness::Nothing => self.kinds,
            Likeness::Kinds => self.site,
            // A float leads with its exponent, so 1 GPU and 8 part as early as 1 GiB and 8.
            Likeness::Site => (self.ask[resource.into()] as f64).to_bits().into(),
            Likeness::Ask => self.locality,
            Likeness::Class => self.position.0,
        }
    }
}

/// Gangs are either one class or have nothing in common, since a smaller one may fit worse.
fn gang_digest(cluster: &Cluster, app: AppKey, lead: RequestKey) -> u128 {
    let part = |(key, part): (RequestKey, &Request)| {
        let RequestSpec { resources, min_count, master, never_preempts, locality, .. } =
            &*part.spec;
        digest(&(
            resources,
            min_count,
            master,
            never_preempts,
            locality,
            part.time_limit.filter(|_| key != lead),
        ))
    };
    digest(&cluster.gang_parts(app).map(part).collect::<Vec<_>>())
}

/// Equal digests are taken for equal values, so a tenant must not be able to make two collide.
fn digest(value: &impl Serialize) -> u128 {
    let hash = Sha256::digest(serde_json::to_vec(value).expect("a locality is plain data"));
    u128::from_be_bytes(*hash.first_chunk().expect("the hash has 32 bytes"))
}
