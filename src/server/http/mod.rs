//! What every route is built from: extractors, guards, paging and errors.

pub mod browser;
pub mod extract;
pub mod guard;
pub mod listen;
pub mod middleware;
pub mod paging;
pub mod problem;
pub mod redirect;

use std::sync::Arc;

pub use self::listen::{bind, serve};
use crate::service::Service;

pub type Shared = axum::extract::State<Arc<Service>>;
