mod connection;
mod table;

use postgres::Client;
use postgres::error::SqlState;
use rand::TryRng;
use rand::rngs::SysRng;

pub use connection::PostgresConfig;
use table::{Lease, LeaseTable};

use crate::{Error, Grant, GrantRequest, Result, Scope, Store, UnixTime};

/// Leases nodes to a fleet from one table, `snowflake_id_leases`, which it creates if it is
/// missing. It uses plain SQL, so the server needs no extension.
///
/// It reconnects by itself. A holder that is idle or cut off for 3 s may lose its node to another
/// generator, and then leases a free one.
pub struct PostgresStore {
    config: PostgresConfig,
    client: Option<Client>,
    holder: Option<i64>,
    held: Option<(String, Lease)>,
}

/// A query's failure, kept apart from the store's own errors so that it can be retried.
type Queried<T> = Result<Result<T>, postgres::Error>;

impl PostgresStore {
    /// A store on the server that `config`, or a connection string, names.
    pub fn new(config: impl Into<PostgresConfig>) -> Self {
        Self { config: config.into(), client: None, holder: None, held: None }
    }

    fn holder(&mut self) -> Result<i64> {
        let holder = match self.holder {
            Some(holder) => holder,
            None => (SysRng.try_next_u64().map(u64::cast_signed))
                .map_err(|error| Error::Store(format!("no randomness: {error}")))?,
        };
        Ok(*self.holder.insert(holder))
    }

    /// Runs `work`, and once more on a new connection if the one in hand had gone bad.
    fn with_table<T>(&mut self, work: impl Fn(&mut LeaseTable) -> Queried<T>) -> Result<T> {
        let holder = self.holder()?;
        loop {
            let (mut client, is_new) = match self.client.take() {
                Some(client) => (client, false),
                None => (self.config.connect()?, true),
            };
            let mut table = LeaseTable::new(&mut client, &self.config.schema, holder);
            let outcome = match work(&mut table) {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                    table.create().and_then(|()| work(&mut table))
                }
                outcome => outcome,
            };
            match outcome {
                Ok(result) => {
                    self.client = Some(client);
                    return result;
                }
                Err(error) if is_new => return Err(connection::failure(&error)),
                Err(_) => {}
            }
        }
    }
}

impl Store for PostgresStore {
    fn grant(&mut self, scope: &Scope, request: &GrantRequest) -> Result<Grant> {
        let layout = scope.layout.to_string();
        let held = self.held.as_ref().map(|(_, lease)| *lease);
        let (lease, grant) = self.with_table(|table| {
            if let Some(lease) = held
                && let Some(grant) = table.claim(&layout, lease, request)?
            {
                return Ok(Ok((lease, grant)));
            }
            table.claim_any(&layout, scope, request)
        })?;
        self.held = Some((layout, lease));
        Ok(grant)
    }

    fn release(&mut self, unused_from: UnixTime) -> Result<()> {
        let Some((layout, lease)) = self.held.take() else {
            return Ok(());
        };
        self.with_table(|table| table.release(&layout, lease.node, unused_from).map(Ok))
    }
}
