//! The usage report against a sum over the events, on random histories and on the stored logs.

mod ledger;
mod usage;
