//! Where the service gets the ids of its plans, claims and containers.

use crate::cluster::IdGenerator;

pub fn random_ids() -> IdGenerator {
    IdGenerator::from_seed(uuid::Uuid::new_v4().as_u64_pair().1)
}
