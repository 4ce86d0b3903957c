//! A typed client of the HTTP API.

mod answer;
mod calls;
mod error;
mod json;
mod transport;

pub use self::calls::WhatIf;
pub use self::error::Error;
pub use self::transport::{Client, http_for};
