//! What every route is built from: extractors, guards, paging and errors, and the listener that
//! serves them. Nothing here names a route.

mod caching;
mod connection;
pub mod credentials;
pub mod cross_site;
pub mod error;
pub mod extract;
pub mod guard;
mod listen;
pub mod middleware;
pub mod ownership;
pub mod paging;
pub mod reads;
mod redirect;
pub mod streams;
mod unread;

pub use self::listen::{bind, serve};
