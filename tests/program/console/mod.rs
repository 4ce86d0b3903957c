//! The web console.

mod browser;
mod pages;
