//! The console's sessions. A browser sends its cookie to every port of the host, so the cookie holds
//! a secret of its own, which only reads and soon expires.

use super::caller::Caller;
use super::keyring::Keyring;
use super::token_file::{hash, random_secret};
use crate::cluster::Span;
use crate::store::{Store, StoreError};
use crate::support::clock::system_time;

const LIFETIME: Span = Span::minutes(12 * 60);

/// Sessions are in the database, so that every instance knows of them and of their end.
#[derive(Clone)]
pub struct Sessions(pub Store);

impl Sessions {
    /// Opens a session for the token with this fingerprint, and returns the session's secret.
    pub async fn open(&self, fingerprint: &str) -> Result<String, StoreError> {
        let (secret, now) = (random_secret(), system_time());
        self.0.add_session(&id_of(&secret), fingerprint, now, now + LIFETIME).await?;
        Ok(secret)
    }

    /// Returns `None` once the session has ended or expired, or its token is revoked or changed.
    pub async fn holder(
        &self,
        keyring: &Keyring,
        secret: &str,
    ) -> Result<Option<Caller>, StoreError> {
        let fingerprint = self.0.session_token(&id_of(secret), system_time()).await?;
        let caller = fingerprint.and_then(|it| keyring.holder_of_fingerprint(&it));
        Ok(caller.map(|caller| Caller { is_session: true, ..caller }))
    }

    pub async fn close(&self, secret: &str) -> Result<(), StoreError> {
        self.0.remove_session(&id_of(secret)).await
    }
}

fn id_of(secret: &str) -> String {
    hex::encode(hash(secret))
}
