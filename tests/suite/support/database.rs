//! A fresh database on either engine.

use std::{env, thread};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime;
use url::Url;

/// Makes `NAME::sqlite` and `NAME::postgres` of each `async fn NAME(engine: Engine)` that it names.
macro_rules! on_both_engines {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test($crate::support::Engine::Sqlite).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$test($crate::support::Engine::Postgres).await;
            }
        }
    )+};
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

/// An empty PostgreSQL database, or the place for a SQLite file. Removed when dropped.
pub struct Database {
    /// As the configuration spells it.
    pub url: String,
    place: Place,
}

enum Place {
    Folder {
        _removed_on_drop: TempDir,
    },
    Server {
        name: String,
    },
    /// On a server that the test ends itself.
    OwnServer,
}

impl Database {
    pub async fn new(engine: Engine) -> Self {
        match engine {
            Engine::Sqlite => {
                let folder = TempDir::new().unwrap();
                let url = format!("sqlite://{}/chaintally.db", folder.path().display());
                Self { url, place: Place::Folder { _removed_on_drop: folder } }
            }
            Engine::Postgres => {
                let name = format!("test_{:016x}", rand::random::<u64>());
                administer(format!("CREATE DATABASE {name}")).await.expect("PostgreSQL cannot be reached");
                let mut url = admin_url();
                url.set_path(&name);
                Self { url: url.into(), place: Place::Server { name } }
            }
        }
    }

    /// A backup. Nothing may be connected to it.
    pub async fn copy(&self) -> Self {
        let Place::Server { name } = &self.place else {
            let copy = Self::new(Engine::Sqlite).await;
            self.query(&format!("VACUUM INTO '{}'", copy.url.trim_start_matches("sqlite://"))).await;
            return copy;
        };
        let copy = format!("{name}_copy");
        administer(format!("CREATE DATABASE {copy} TEMPLATE {name}")).await.unwrap();
        Self { url: self.url.replace(name, &copy), place: Place::Server { name: copy } }
    }

    pub fn on_own_server(url: String) -> Self {
        Self { url, place: Place::OwnServer }
    }

    /// The rows of a query for one text column, read as a user would, behind the product's back.
    pub async fn query(&self, sql: &str) -> Vec<String> {
        self.try_query(sql).await.unwrap()
    }

    pub async fn try_query(&self, sql: &str) -> sqlx::Result<Vec<String>> {
        let sql = AssertSqlSafe(sql);
        match self.place {
            Place::Folder { .. } => {
                sqlx::query_scalar(sql).fetch_all(&mut SqliteConnection::connect(&self.url).await.unwrap()).await
            }
            Place::Server { .. } | Place::OwnServer => {
                sqlx::query_scalar(sql).fetch_all(&mut PgConnection::connect(&self.url).await.unwrap()).await
            }
        }
    }

    /// `rows` is a table, perhaps with a `WHERE` clause.
    pub async fn count(&self, rows: &str) -> usize {
        self.query(&format!("SELECT CAST(COUNT(*) AS TEXT) FROM {rows}")).await[0].parse().unwrap()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Place::Server { name } = &self.place {
            let removal = administer(format!("DROP DATABASE {name} WITH (FORCE)"));
            // The test's own runtime cannot be blocked on from inside.
            let _ =
                thread::spawn(|| runtime::Builder::new_current_thread().enable_all().build()?.block_on(removal)).join();
        }
    }
}

async fn administer(sql: String) -> sqlx::Result<()> {
    let mut connection = PgConnection::connect(admin_url().as_str()).await?;
    sqlx::query(AssertSqlSafe(sql)).execute(&mut connection).await?;
    connection.close().await
}

fn admin_url() -> Url {
    let url = env::var("CHAINTALLY_TEST_POSTGRES");
    url.expect("CHAINTALLY_TEST_POSTGRES is not set: run the tests with scripts/test").parse().unwrap()
}
