//! The web console.

mod browser;
mod gangs;
mod pages;
