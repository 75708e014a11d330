//! The turn to write on PostgreSQL, which no process can keep from the others by stopping while it has it.

use std::{io, sync::Arc, time::Duration};

use sqlx::{PgPool, Postgres, Transaction};
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::{Instant, timeout},
};

/// Long enough to outwait an import of millions of addresses.
pub(super) const WAIT_FOR_TURN: Duration = Duration::from_secs(600);

/// The server ends a writer that is paused or cut off: by the first time-out if it waits to hear from it, and by the
/// second if it has rows for it. The writer's transaction is then void, so it cannot commit late.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL tcp_user_timeout = '5s';
    SELECT pg_advisory_xact_lock(8645)";

/// This process's writers queue here and not in the pool. A pool that is patient enough for a queue backs off for
/// minutes while the server is down, and would be that late to notice its return.
#[derive(Clone)]
pub(super) struct Writer {
    pub(super) pool: PgPool,
    queue: Arc<Mutex<LastFailure>>,
}

/// When a writer last failed to connect.
type LastFailure = Option<Instant>;

/// The next writer goes once this is dropped.
pub(super) type Place = OwnedMutexGuard<LastFailure>;

impl Writer {
    pub(super) fn new(pool: PgPool) -> Self {
        Self { pool, queue: Arc::default() }
    }

    pub(super) async fn begin(&self) -> sqlx::Result<(Transaction<'static, Postgres>, Place)> {
        let queued_at = Instant::now();
        let mut place = self.queue.clone().lock_owned().await;
        // The whole queue fails together, rather than each after a time-out of its own.
        if place.is_some_and(|failed_at| failed_at > queued_at) {
            return Err(sqlx::Error::PoolTimedOut);
        }
        let tx = answered(self.pool.begin_with(BEGIN)).await;
        if matches!(tx, Err(sqlx::Error::PoolTimedOut)) {
            *place = Some(Instant::now());
        }
        Ok((tx?, place))
    }
}

/// A server that ended the connection while the network was cut will never answer, and nothing else tells us so.
pub(super) async fn answered<T>(request: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    timeout(WAIT_FOR_TURN, request).await.map_err(io::Error::from)?
}
