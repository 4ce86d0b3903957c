//! Who is calling, and what they may see and do. Nothing here knows of HTTP.

mod access;
mod caller;
mod keyring;
mod peer;
mod sessions;
mod token_file;

pub use self::access::{Access, AuthError};
pub use self::caller::{Caller, Role};
pub use self::keyring::Keyring;
pub use self::sessions::Sessions;
pub use self::token_file::{Grant, Tokens};
