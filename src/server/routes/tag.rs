//! The headings under which the OpenAPI document lists the routes.

pub const SET_UP: &str = "Set up";
pub const SCHEDULE: &str = "Schedule";
pub const AUDIT: &str = "Audit";
pub const STATE: &str = "State";
pub const OPERATE: &str = "Operate";
pub const END: &str = "End";
