//! The routes that tell what happened and why.

mod app_history;
mod blocked;
mod events;
mod exports;
mod history_queries;
mod reports;
mod trail;
mod wording;
