//! The routes that change and show the present state, and their refusals.

mod app_search;
mod apps;
mod bad_input;
mod config;
mod connections;
mod examples;
mod faulty_nodes;
mod gangs;
mod large_replies;
mod limits;
mod metrics;
mod node_clients;
mod nodes;
mod plans;
mod priorities;
mod problems;
mod results;
mod time_limits;
