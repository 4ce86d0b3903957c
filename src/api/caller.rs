//! Who the service takes a caller for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::Name;

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Caller)]
pub struct CallerView {
    /// The name of the token, or `anonymous`.
    pub actor: Name,
    /// This is `client`, `auditor` or `admin`.
    pub role: String,
    /// The user that the token is bound to.
    pub user: Option<Name>,
    /// The queues that it is confined to, with all below them. Null means all.
    pub queues: Option<Vec<Name>>,
}
