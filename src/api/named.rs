//! What a name stands for, where containers have ids such as `NAME@SUFFIX`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cluster::Name;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Named {
    /// Null while its unit is pending.
    pub container: Option<Name>,
    pub app: Option<Name>,
}

impl Named {
    /// What follows a name in an id. The rest tells the bearers of the name apart.
    pub const SEPARATOR: char = '@';
}
