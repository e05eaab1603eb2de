//! Getting a permit: the state machine's protocol, on this server and under its locks.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pgrx::{PgLogLevel, PgSqlErrorCode};
use server_state::{Ask, Event, Host, Identity, Permit, Run, ServerFile};
use snowflake_id_backends::{Clock, UnixTime};

use super::data_directory;
use super::database::Database;
use super::server::Server;
use crate::postgres::backend;
use crate::postgres::clock::StatementClock;
use crate::postgres::relation::Access;
use crate::refusal::{Refusal, Result};

pub(super) struct Storage<'a>(pub(super) Server, pub(super) Option<&'a Database>);

impl Host for Storage<'_> {
    type Error = Refusal;

    fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T {
        self.0.with_run(work)
    }

    fn read_file(&self) -> Result<ServerFile> {
        data_directory::read()
    }

    fn write_file(&self, file: &ServerFile) -> Result<()> {
        data_directory::write(file)
    }

    fn flush_file(&self) -> Result<()> {
        let has_flushed = &self.0.shared.has_flushed_file;
        data_directory::flush(!has_flushed.load(Relaxed))?;
        has_flushed.store(true, Relaxed);
        Ok(())
    }

    fn write_record(&self, events: &[Event], mark: UnixTime) -> Result<()> {
        self.1.expect("only `stretch` goes without a database").write(events, mark);
        Ok(())
    }

    fn monotonic(&self) -> Duration {
        StatementClock.monotonic()
    }
}

/// A connection's request, and the server that it goes to.
pub(super) struct Renewal {
    pub(super) server: Server,
    pub(super) identity: Identity,
    pub(super) ask: Ask,
}

impl Renewal {
    /// A first permit, or `None` if the run has changed meanwhile.
    pub(super) fn first(&self) -> Result<Option<Permit>> {
        let database = Database::wait_for(Access::Write)?;
        let permit = match self.join(&database) {
            Some(permit) => Some(permit),
            None => self.in_turn(&database, true)?,
        };
        if let Some(permit) = permit.as_ref().filter(|permit| permit.shares_named_node)
            && !self.server.shared.has_warned_of_copy.swap(true, Relaxed)
        {
            copy_warning(permit.grant.node).report_at(PgLogLevel::LOG).send();
        }
        Ok(permit)
    }

    /// A longer permit than `held`. `None` if the run has changed or, unless `waits`, if another
    /// connection is renewing.
    pub(super) fn next(&self, held: &Permit, waits: bool) -> Result<Option<Permit>> {
        if let Some(database) = Database::open(Access::WriteIfFree)? {
            return self.in_turn(&database, waits);
        }
        // Whoever is altering the extension's relations may be waiting for this transaction.
        let until = self.ask.demand.map_or(self.ask.until, |demand| demand.until);
        let (storage, mut permit) = (Storage(self.server, None), held.clone());
        Ok(server_state::stretch(&storage, self.ask.database, &mut permit, until)?
            .then_some(permit))
    }

    fn join(&self, database: &Database) -> Option<Permit> {
        server_state::join(&Storage(self.server, None), &database.read(self.identity), &self.ask)
    }

    fn in_turn(&self, database: &Database, waits: bool) -> Result<Option<Permit>> {
        let permit = database.exclusively(waits, || match self.join(database) {
            Some(permit) => Ok(Some(permit)),
            None => {
                let storage = Storage(self.server, Some(database));
                server_state::renew(&storage, database.read(self.identity), &self.ask)
            }
        });
        // A flush cannot be cancelled, and there may be another to come.
        backend::check_for_interrupts();
        permit.unwrap_or(Ok(None))
    }
}

pub(super) fn copy_warning(node: u64) -> Refusal {
    Refusal::new(
        PgSqlErrorCode::ERRCODE_WARNING,
        format!(
            "this database was copied from another server that is also node {node}; if both take \
             writes, they mint the same IDs"
        ),
        "Give this server another snowflake_id.node, or give both one range, such as '8-15'.",
    )
}
