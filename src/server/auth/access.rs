//! Identifying a caller, with tokens or without.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::ensure;

use super::caller::{ANONYMOUS, Caller, Role};
use super::keyring::Keyring;
use crate::api::Scope;
use crate::cluster::Name;

/// How a service tells who is calling.
#[derive(Clone)]
pub enum Access {
    Tokens(Arc<Keyring>),
    /// There are no tokens, and any caller on this machine is an admin.
    Loopback,
    /// There are no tokens, and any caller that can connect is an admin.
    Open,
}

#[derive(Debug, thiserror::Error)]
pub enum AuthError {
    #[error("this call needs a token, sent as \"Authorization: Bearer TOKEN\"")]
    NoToken,
    #[error("the token is not known; it may be mistyped or revoked")]
    UnknownToken,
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

    pub fn identify(&self, secret: Option<&str>) -> Result<Caller, AuthError> {
        match self {
            Self::Tokens(keyring) => {
                keyring.holder(secret.ok_or(AuthError::NoToken)?).ok_or(AuthError::UnknownToken)
            }
            Self::Loopback | Self::Open => Ok(Caller {
                actor: Name::known(ANONYMOUS),
                role: Role::Admin,
                scope: Scope::Everything,
                node: None,
            }),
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
