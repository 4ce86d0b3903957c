//! Keeping replies out of a browser's caches, where its next user would find them after the token
//! is gone.

use axum::http::{HeaderMap, HeaderValue, header};

use crate::support::clock::system_time;

/// Chromium keeps even a `no-store` page for its Back button, until a cookie of the site changes.
/// So each reply to a session changes this one, which is never read.
const CHANGING_COOKIE: &str = "evenhand_visit";

pub fn forbid(reply: &mut HeaderMap, has_session: bool) {
    reply.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    if has_session && !reply.contains_key(header::SET_COOKIE) {
        let now = system_time().millis();
        let cookie = format!("{CHANGING_COOKIE}={now}; Path=/; HttpOnly; SameSite=Strict");
        reply.insert(header::SET_COOKIE, cookie.parse().expect("the cookie is ASCII"));
    }
}
