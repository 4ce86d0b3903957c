//! Reading YARN's files, requests and replies. The comparison with YARN itself is in `tests/yarn`.

mod capacity_scheduler;
mod convert;
mod fair_scheduler;
mod mirror;
mod mirror_replies;
mod requests;
