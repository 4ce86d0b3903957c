//! The address of each page. Ids are user input, so every link that holds one is built and escaped
//! here.

use axum::http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;
use uuid::Uuid;

use crate::api::At;

pub const STYLE: &str = "/console/style.css";
pub const ICON: &str = "/console/icon.svg";

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn overview(at: Option<At>) -> String {
    with_query("/", rewound(at))
}

pub fn queue(name: &str, at: Option<At>) -> String {
    with_query(&queue_path(name), rewound(at))
}

pub fn queue_over(name: &str, period: &str, at: Option<At>) -> String {
    with_query(&queue_path(name), [("period", period.into())].into_iter().chain(rewound(at)))
}

fn queue_path(name: &str) -> String {
    format!("/queues/{}", utf8_percent_encode(name, RESERVED))
}

pub fn app(id: &str, at: Option<At>) -> String {
    by_id("/apps", "/apps", id, at)
}

pub fn node(id: &str, at: Option<At>) -> String {
    by_id("/nodes", "/node", id, at)
}

fn by_id(folder: &str, lookup: &str, id: &str, at: Option<At>) -> String {
    match id {
        // A browser resolves these as relative path segments, however they are encoded.
        "." | ".." => with_query(lookup, [("id", id.into())].into_iter().chain(rewound(at))),
        _ => with_query(&format!("{folder}/{}", utf8_percent_encode(id, RESERVED)), rewound(at)),
    }
}

pub fn nodes(state: Option<&str>, at: Option<At>) -> String {
    with_query("/nodes", state.map(|it| ("state", it.into())).into_iter().chain(rewound(at)))
}

pub fn jobs(filter: &str, value: &str) -> String {
    with_query("/jobs", [(filter, value)])
}

pub fn preemption(id: Uuid) -> String {
    format!("/preemptions/{id}")
}

pub fn claim(id: Uuid) -> String {
    format!("/claims/{id}")
}

pub fn trail(filter: &str, value: &str) -> String {
    with_query("/preemptions", [(filter, value)])
}

pub fn rewound(at: Option<At>) -> Option<(&'static str, String)> {
    at.map(|at| match at {
        At::Seq(seq) => ("at", seq.to_string()),
        At::Time(time) => ("at", time.to_string()),
    })
}

pub fn with_query(
    path: &str,
    fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> String {
    match form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

pub fn fields(uri: &Uri) -> impl Iterator<Item = (String, String)> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned()
}
