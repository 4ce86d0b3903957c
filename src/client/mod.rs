//! A typed client of the HTTP API.

mod answer;
mod calls;
mod error;
mod json;
mod transport;

pub use self::calls::WhatIf;
pub use self::error::Error;
#[cfg(feature = "kubernetes")]
pub use self::transport::install_crypto;
pub use self::transport::{Client, http_for};
