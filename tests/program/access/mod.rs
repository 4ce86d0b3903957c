//! Who may call what, and what a tenant may see of another.

mod tenants;
mod tokens;
mod users;
