//! What the scheduler decides.

mod admission;
mod cancels;
mod cases;
mod cordons;
mod dependencies;
mod gangs;
mod labels;
mod moves;
mod patience;
mod queue_mapping;
mod rate_limit;
mod reservations;
