//! The log on SQLite and Postgres: starting from it, verifying it, copying it and failing over.

mod backfill;
mod copy;
mod failover;
mod postgres;
mod stored_logs;
mod verify;
