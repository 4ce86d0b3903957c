//! The helpers of all the tests. No test lives here, and no test file imports from another.

mod database;
pub mod external;
pub mod fixtures;
mod http;
mod json;
mod program;
mod raw_http;
mod service;
pub mod tokens;
mod wait;

pub use self::database::{database, sql, sqlite};
pub use self::http::{Api, JSON, Reply, mock_server};
pub use self::json::{assert_has, list, pluck, text, time};
pub use self::program::{
    Process, assert_says, client_command, evenhand, failure, json_output, output, serve_failure,
};
pub use self::raw_http::RawConnection;
pub use self::service::{Service, assert_metrics, with_commits_blocked};
pub use self::wait::eventually;
