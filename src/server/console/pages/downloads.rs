//! Where the export buttons of a form lead: to the API, with the form's fields as it takes them.

use axum::http::Uri;
use axum::response::Redirect;

use crate::server::console::links;

pub const PREEMPTIONS: &str = "/export/preemptions";
pub const USAGE: &str = "/export/usage";

pub async fn preemptions(uri: Uri) -> Redirect {
    Redirect::to(&links::with_query("/v1/preemptions", links::fields(&uri)))
}

pub async fn usage(uri: Uri) -> Redirect {
    Redirect::to(&links::with_query("/v1/reports/usage", links::fields(&uri)))
}
