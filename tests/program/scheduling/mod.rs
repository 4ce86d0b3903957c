//! What the scheduler decides.

mod admission;
mod cases;
mod cordons;
mod gangs;
mod labels;
mod patience;
mod queue_mapping;
mod rate_limit;
mod reservations;
