//! The console's sessions. They are no part of the log, so a standby writes them too.

use super::database::{Sql, Store, Value};
use super::error::StoreError;
use crate::cluster::Time;

/// A token's oldest sessions end beyond this many, so that its holder cannot fill the database.
const SESSIONS_PER_TOKEN: u64 = 100;

impl Store {
    /// Adds a session, and removes those that have expired by `now`.
    pub async fn add_session(
        &self,
        id: &str,
        token: &str,
        now: Time,
        expires_at: Time,
    ) -> Result<(), StoreError> {
        let prune = Sql::new("DELETE FROM sessions WHERE expires_at <= ").bind(now);
        let prune = prune.push(" OR token = ").bind(token);
        let prune =
            prune.push(" AND id NOT IN (SELECT id FROM sessions WHERE token = ").bind(token);
        let prune = prune.push(" ORDER BY expires_at DESC LIMIT ").bind(SESSIONS_PER_TOKEN - 1);
        let row: [Value; 3] = [id.into(), token.into(), expires_at.into()];
        let insert =
            Sql::new("INSERT INTO sessions (id, token, expires_at) VALUES ").bind_list(row);
        let mut connection = self.reader_connection().await?;
        connection.execute(prune.push(")")).await?;
        Ok(connection.execute(insert).await?)
    }

    /// The token of a session that has neither ended nor expired by `now`.
    pub async fn session_token(&self, id: &str, now: Time) -> Result<Option<String>, StoreError> {
        let sql = Sql::new("SELECT token FROM sessions WHERE id = ").bind(id);
        let found = self.fetch(sql.push(" AND expires_at > ").bind(now)).await?.pop();
        Ok(found.map(|(token,)| token))
    }

    pub async fn remove_session(&self, id: &str) -> Result<(), StoreError> {
        let sql = Sql::new("DELETE FROM sessions WHERE id = ").bind(id);
        Ok(self.reader_connection().await?.execute(sql).await?)
    }
}
