//! The stable name of each kind of failure, by which a program tells them apart.

use serde::{Deserialize, Serialize};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

macro_rules! codes {
    ($($variant:ident = $status:literal $meaning:literal,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum ProblemCode {
            $(#[doc = $meaning] $variant,)*
            /// A later release sent a code that this one does not know.
            #[default]
            #[serde(other)]
            Unknown,
        }

        impl ProblemCode {
            /// Each code that the service sends, with its status and its meaning.
            pub const ALL: &[(Self, u16, &str)] = &[$((Self::$variant, $status, $meaning),)*];

            pub fn status(self) -> u16 {
                match self {
                    $(Self::$variant => $status,)*
                    Self::Unknown => 500,
                }
            }
        }
    };
}

codes! {
    Standby = 307 "This instance is a standby, and `Location` is the leader.",
    Malformed = 400 "The path or the body cannot be parsed.",
    NoToken = 401 "The call needs a token.",
    UnknownToken = 401 "The token is mistyped or revoked.",
    WrongRole = 403 "The caller's role may not make this call.",
    NotOwner = 403 "The app, user, queue or node is not the caller's.",
    CrossSite = 403 "The call came from another site's page.",
    ReadOnlyMirror = 403 "The service is a mirror, and takes no writes.",
    UnknownId = 404 "Nothing that the caller may see has this id.",
    NoRoute = 404 "The service has no such route.",
    WrongMethod = 405 "The route does not take this method.",
    SlowBody = 408 "The body did not arrive in time.",
    Differs = 409 "The call would change what cannot change, or not now.",
    IdTaken = 409 "Another tenant has or had an app with this id.",
    AppFinished = 409 "The app has finished.",
    LimitReached = 409 "A queue, an app or the cluster is at a limit.",
    LeafInUse = 409 "The configuration would take the leaf of an unfinished app away.",
    NodeNameInUse = 409 "Another agent reports under this name.",
    Overtaken = 409 "A later call has come first.",
    OutputRemoved = 410 "The node does not have the output.",
    Outdated = 412 "The configuration is not at the version in `If-Match`.",
    BodyTooLarge = 413 "The body is over the limit.",
    WrongMediaType = 415 "The route does not read a body of this type.",
    Invalid = 422 "The `field` has a wrong value.",
    Fault = 500 "A fault in the service stopped the call.",
    OutputUnreadable = 502 "The node cannot read the output.",
    Overloaded = 503 "The service, or this caller's part of it, is full.",
    NotReady = 503 "The instance is starting.",
    NoLeader = 503 "The instance does not lead, and cannot redirect the call.",
    Uncommitted = 503 "The write may or may not have been made, and is safe to repeat.",
    DatabaseUnavailable = 503 "The database cannot be read now.",
    CycleFailed = 503 "The last cycle failed, so nothing is being scheduled.",
    NodeSilent = 504 "The node has left, or did not answer.",
}

impl PartialSchema for ProblemCode {
    fn schema() -> RefOr<Schema> {
        let word = |code: Self| serde_json::json!(code);
        let rows = Self::ALL.iter().map(|&(code, status, meaning)| {
            format!("| `{}` | {status} | {meaning} |\n", word(code).as_str().unwrap_or_default())
        });
        let description = format!(
            "A code keeps its meaning. Later releases may add codes.\n\n\
             | Code | Status | Meaning |\n|---|---|---|\n{}",
            rows.collect::<String>()
        );
        let words = Self::ALL.iter().map(|&(code, ..)| word(code));
        let schema = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(words));
        schema.description(Some(description)).into()
    }
}

impl ToSchema for ProblemCode {}
