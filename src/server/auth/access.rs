//! Identifying a caller, with tokens or without.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::ensure;
use rustix::process::geteuid;
use tokio::net::TcpStream;

use super::caller::{Caller, Role};
use super::keyring::Keyring;
use super::peer;
use crate::cluster::Name;

/// How a service tells who is calling.
#[derive(Clone)]
pub enum Access {
    Tokens(Arc<Keyring>),
    /// There are no tokens. The user who runs the service is an admin, and so is root.
    Loopback,
    /// This is what `Loopback` becomes on a connection of any other user, who may only read.
    Guest,
    /// There are no tokens, and any caller that can connect is an admin.
    Open,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("this call needs a token, sent as \"Authorization: Bearer TOKEN\"")]
    NoToken,
    #[error("the token is not known; it may be mistyped or revoked")]
    UnknownToken,
    #[error("the session has ended; sign in again")]
    SessionEnded,
}

impl Access {
    pub fn without_tokens(no_auth: bool) -> Self {
        if no_auth { Self::Open } else { Self::Loopback }
    }

    pub fn check_address(&self, listen: SocketAddr) -> anyhow::Result<()> {
        ensure!(
            !matches!(self, Self::Loopback) || listen.ip().to_canonical().is_loopback(),
            "{listen} is not a loopback address, so anyone who reaches it could kill containers; \
             use `serve --tokens FILE`, or --no-auth if something else guards the port"
        );
        Ok(())
    }

    /// The access of the calls that come on one connection.
    pub fn of_connection(&self, stream: &TcpStream) -> Self {
        if !matches!(self, Self::Loopback) {
            return self.clone();
        }
        match (|| peer::uid(stream.peer_addr()?, stream.local_addr()?))() {
            Ok(uid) if uid == 0 || uid == geteuid().as_raw() => Self::Loopback,
            Ok(_) => Self::Guest,
            Err(why) => {
                tracing::debug!("a caller may only read, as its user is not known: {why}");
                Self::Guest
            }
        }
    }

    /// Whether a token is bound to this user.
    pub fn has_token_of(&self, user: &Name) -> bool {
        matches!(self, Self::Tokens(keyring) if keyring.has_token_of(user))
    }

    pub fn identify(&self, secret: Option<&str>) -> Result<Caller, AuthError> {
        match self {
            Self::Tokens(keyring) => {
                keyring.holder(secret.ok_or(AuthError::NoToken)?).ok_or(AuthError::UnknownToken)
            }
            Self::Loopback | Self::Open => Ok(Caller::anonymous(Role::Admin)),
            Self::Guest => Ok(Caller { is_guest: true, ..Caller::anonymous(Role::Auditor) }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_served_unless_asked() {
        let allows = |access: Access, at: &str| access.check_address(at.parse().unwrap()).is_ok();
        for address in ["127.0.0.1:80", "127.8.8.8:80", "[::1]:80", "[::ffff:127.0.0.1]:80"] {
            assert!(allows(Access::Loopback, address), "{address}");
        }
        for address in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"] {
            assert!(!allows(Access::Loopback, address), "{address}");
            assert!(allows(Access::Open, address), "{address}");
        }
    }
}
