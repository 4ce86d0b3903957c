//! Who may call what, and what a tenant may see of another.

mod queue_names;
mod tenants;
mod tokens;
mod users;
