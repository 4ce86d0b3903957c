//! The web console.

mod browser;
mod figures;
mod gangs;
mod links;
mod lists;
mod pages;
mod search;
mod sessions;
mod trail;
