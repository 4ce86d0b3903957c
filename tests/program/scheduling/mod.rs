//! What the scheduler decides.

mod admission;
mod brake;
mod cases;
mod cordons;
mod labels;
mod patience;
mod queue_mapping;
mod reservations;
