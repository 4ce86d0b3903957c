//! The routes that tell what happened and why.

mod app_history;
mod blocked;
mod cases;
mod events;
mod exports;
mod gang_records;
mod gang_waits;
mod history_queries;
mod reports;
mod trail;
mod usage;
mod wording;
