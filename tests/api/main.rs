//! Tests of the built program from outside. They are one binary, so that it is linked once.

mod access;
mod apps;
mod audit;
mod bad_input;
mod cases;
mod config;
mod copy;
mod demo;
mod examples;
mod failover;
mod faults;
mod harness;
mod history;
mod inquiries;
mod limits;
mod metrics;
mod nodes;
mod plans;
mod postgres;
mod postgres_server;
mod process;
mod proxy;
mod scene;
mod tenants;
mod terminal;
mod verify;
