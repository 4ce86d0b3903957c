//! The body that submits an app, and the reply that says why it waits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::{AppForm, AppSpec, Name, RequestSpec};
use crate::explain::Explanation;

/// An app together with its requests.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// Left out, the service makes a UUID; given, the call is safe to repeat.
    pub id: Option<Name>,
    pub app: AppForm,
    /// By id.
    #[serde(default, deserialize_with = "crate::cluster::each_once")]
    pub requests: BTreeMap<Name, RequestSpec>,
}

impl From<AppSpec> for AppForm {
    fn from(AppSpec { queue, user, weight, finish_when_done, .. }: AppSpec) -> Self {
        Self { queue: Some(queue), user, groups: Vec::new(), weight, finish_when_done }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Explanations {
    /// One for each request with a pending unit.
    pub requests: Vec<Explanation>,
}
