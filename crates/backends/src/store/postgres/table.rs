//! The lease table. Each change is one statement, so a paused client never holds a row lock.
//!
//! Uniqueness rests on the mark alone, from which each grant is cut. Holder and expiry only keep
//! generators out of each other's way.

use std::collections::HashSet;

use postgres::Client;
use postgres::error::SqlState;
use postgres::types::Type;
use postgres_protocol::escape::escape_identifier;

use super::Queried;
use crate::{Error, Grant, GrantRequest, Scope, UnixTime};

const FORMAT: i16 = 1;

/// The far bound frees leases that were written before the server's clock was set back.
const HAS_EXPIRED: &str =
    "lease.expires_at NOT BETWEEN pg_catalog.now() AND pg_catalog.now() + interval '6 s'";

const TIMELINE: &str = "('x' || pg_catalog.left(\
    pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8))::bit(32)::bigint";

/// A node, and the timeline on which it was claimed.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub(super) node: u64,
    timeline: i64,
}

pub(super) struct LeaseTable<'a> {
    client: &'a mut Client,
    name: String,
    holder: i64,
}

impl<'a> LeaseTable<'a> {
    pub(super) fn new(client: &'a mut Client, schema: &str, holder: i64) -> Self {
        let name = format!("{}.snowflake_id_leases", escape_identifier(schema));
        Self { client, name, holder }
    }

    pub(super) fn create(&mut self) -> Result<(), postgres::Error> {
        const LOST_THE_RACE: [SqlState; 3] =
            [SqlState::DUPLICATE_TABLE, SqlState::DUPLICATE_OBJECT, SqlState::UNIQUE_VIOLATION];
        let created = self.client.batch_execute(&format!(
            "CREATE TABLE {} (
                 layout text NOT NULL,
                 node bigint NOT NULL,
                 format smallint NOT NULL,
                 granted_from bigint NOT NULL,
                 mark bigint NOT NULL,
                 timeline bigint NOT NULL,
                 holder bigint,
                 expires_at timestamptz NOT NULL,
                 PRIMARY KEY (layout, node)
             )",
            self.name
        ));
        match created {
            Err(error) if error.code().is_some_and(|c| LOST_THE_RACE.contains(c)) => Ok(()),
            created => created,
        }
    }

    /// Takes or renews a node, unless someone else holds it or the timeline has changed again.
    ///
    /// A new timeline means a failover, which may have lost grants or whole rows. The grant then
    /// starts at the horizon, past anything that the old server can have handed out. That holds
    /// because the horizon is worked out after the timeline was seen.
    pub(super) fn claim(
        &mut self,
        layout: &str,
        Lease { node, timeline }: Lease,
        request: &GrantRequest,
    ) -> Result<Option<Grant>, postgres::Error> {
        let horizon = request.horizon + request.made_at.elapsed();
        let start_if_new = if timeline > 1 { horizon } else { UnixTime::MIN };
        let statement = format!(
            "INSERT INTO {} AS lease
                 (layout, node, format, granted_from, mark, timeline, holder, expires_at)
             SELECT $1, $2, {FORMAT}, $6, greatest($6, $4), $7, $3, pg_catalog.now() + interval '3 s'
             FROM pg_catalog.set_config('synchronous_commit', 'on', true)
             WHERE {TIMELINE} = $7
             ON CONFLICT (layout, node) DO UPDATE SET
                 granted_from = CASE
                     WHEN lease.timeline <> excluded.timeline THEN greatest(lease.mark, $5)
                     WHEN lease.holder = $3 THEN lease.granted_from
                     ELSE lease.mark END,
                 mark = greatest(lease.mark, $4,
                                 CASE WHEN lease.timeline <> excluded.timeline THEN $5 END),
                 timeline = excluded.timeline,
                 holder = $3,
                 expires_at = excluded.expires_at
             WHERE lease.format = {FORMAT}
               AND (lease.holder IS NULL OR lease.holder = $3 OR {HAS_EXPIRED})
             RETURNING granted_from, mark",
            self.name
        );
        let row = self.client.query_typed_opt(
            &statement,
            &[
                (&layout, Type::TEXT),
                (&node.cast_signed(), Type::INT8),
                (&self.holder, Type::INT8),
                (&request.until.as_micros(), Type::INT8),
                (&horizon.as_micros(), Type::INT8),
                (&start_if_new.as_micros(), Type::INT8),
                (&timeline, Type::INT8),
            ],
        )?;
        let Some(row) = row else { return Ok(None) };
        Ok(Some(Grant {
            node,
            start: UnixTime::from_micros(row.try_get(0)?),
            end: UnixTime::from_micros(row.try_get(1)?),
        }))
    }

    /// Tries its own and released nodes, then unused ones, and only then those whose holder has gone quiet.
    pub(super) fn claim_any(
        &mut self,
        layout: &str,
        scope: &Scope,
        request: &GrantRequest,
    ) -> Queried<(Lease, Grant)> {
        let timeline =
            self.client.query_typed_one(&format!("SELECT {TIMELINE}"), &[])?.try_get(0)?;
        let statement = format!(
            "SELECT node, format, coalesce(holder = $4, true), {HAS_EXPIRED} FROM {} AS lease
             WHERE layout = $1 AND node BETWEEN $2 AND $3 ORDER BY holder IS DISTINCT FROM $4, expires_at",
            self.name
        );
        let rows = self.client.query_typed(
            &statement,
            &[
                (&layout, Type::TEXT),
                (&scope.nodes.start().cast_signed(), Type::INT8),
                (&scope.nodes.end().cast_signed(), Type::INT8),
                (&self.holder, Type::INT8),
            ],
        )?;
        let (mut known, mut released, mut expired) = (HashSet::new(), Vec::new(), Vec::new());
        for row in rows {
            let node = row.try_get::<_, i64>(0)?.cast_unsigned();
            let format: i16 = row.try_get(1)?;
            if format != FORMAT {
                return Ok(Err(Error::DamagedState(format!(
                    "node {node} in {} has format {format}, and this release reads format {FORMAT}",
                    self.name
                ))));
            }
            known.insert(node);
            if row.try_get(2)? {
                released.push(node);
            } else if row.try_get(3)? {
                expired.push(node);
            }
        }
        let unused = scope.nodes.clone().filter(|node| !known.contains(node));
        for node in released.into_iter().chain(unused).chain(expired) {
            let lease = Lease { node, timeline };
            if let Some(grant) = self.claim(layout, lease, request)? {
                return Ok(Ok((lease, grant)));
            }
        }
        Ok(Err(scope.no_free_node()))
    }

    pub(super) fn release(
        &mut self,
        layout: &str,
        node: u64,
        unused_from: UnixTime,
    ) -> Result<(), postgres::Error> {
        let statement = format!(
            "UPDATE {} SET holder = NULL, mark = greatest(granted_from, least(mark, $4))
             WHERE layout = $1 AND node = $2 AND holder = $3",
            self.name
        );
        self.client.execute_typed(
            &statement,
            &[
                (&layout, Type::TEXT),
                (&node.cast_signed(), Type::INT8),
                (&self.holder, Type::INT8),
                (&unused_from.as_micros(), Type::INT8),
            ],
        )?;
        Ok(())
    }
}
