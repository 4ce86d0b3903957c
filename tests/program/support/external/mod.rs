//! What the program works with, real or mocked, on loopback.

pub mod chromium;
pub mod postgres;
pub mod proxy;
pub mod resource_manager;
pub mod tls_proxy;
