//! The WAL-logged store: a database's mark, and the sequences that give it meaning.
//!
//! A connection mints only below a mark that is flushed. `sql/install/state.sql` describes each
//! sequence.

use std::time::Duration;

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::{Grant, UnixTime};

use super::server::{Ledger, Server};
use crate::STATE_SCHEMA;
use crate::postgres::backend;
use crate::postgres::sequence::Sequence;
use crate::refusal::{Refusal, Result};

/// Nodes, as one bit each modulo 63. It may hold a node that was never added, but misses none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct NodeSet(i64);

impl NodeSet {
    pub(super) fn of(node: u64) -> Self {
        Self(1 << (node % 63))
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn includes(self, other: Self) -> bool {
        self.union(other) == self
    }
}

/// Nodes that minted IDs up to a date that `snowflake_reset` then went back from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Retirement {
    pub(super) nodes: NodeSet,
    pub(super) until: UnixTime,
}

impl Default for Retirement {
    fn default() -> Self {
        Self { nodes: NodeSet::default(), until: UnixTime::from_micros(0) }
    }
}

impl Retirement {
    pub(super) fn union(self, other: Self) -> Self {
        Self { nodes: self.nodes.union(other.nodes), until: self.until.max(other.until) }
    }
}

/// One database's sequences.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Record {
    mark: UnixTime,
    flushed_mark: UnixTime,
    run: i64,
    pub(super) nodes: NodeSet,
    pub(super) retirement: Retirement,
}

/// The mark as it stands, to see cheaply whether anyone has moved it.
pub(super) fn peek() -> Result<UnixTime> {
    Ok(UnixTime::from_micros(Sequence::find(STATE_SCHEMA, c"mark")?.get()))
}

/// Lets `change` edit this database's record, and makes the result durable before anyone sees it.
pub(super) fn update<T>(change: impl FnOnce(&mut Record) -> Result<T>) -> Result<T> {
    // Written in this order, so that wherever an error cuts the writing short, the next reader
    // lifts the cursor and writes again. Nothing can fail between `flushed_mark` and the flush.
    let names = [c"retired_until", c"retired_nodes", c"nodes", c"mark", c"run", c"flushed_mark"];
    let sequences: Vec<_> =
        (names.iter().map(|name| Sequence::find(STATE_SCHEMA, name))).collect::<Result<_>>()?;
    let [_, _, _, mark, _, flushed_mark] = sequences[..] else {
        unreachable!("there are six names");
    };
    mark.exclusively(|| {
        let before: [i64; 6] = std::array::from_fn(|index| sequences[index].get());
        let mut record = Record::from_values(before);
        let result = change(&mut record)?;
        let after = record.values();
        if after != before {
            for index in (0..5).filter(|index| after[*index] != before[*index]) {
                sequences[index].set(after[index]);
            }
            flushed_mark.set(after[5]);
            backend::flush_wal();
        }
        Ok(result)
    })
}

/// What a connection asks of its database's mark.
pub(super) struct Request {
    pub(super) node: u64,
    pub(super) now: UnixTime,
    /// The mark is moved to `until` only if it is not yet past `needed`.
    pub(super) needed: UnixTime,
    pub(super) until: UnixTime,
    /// No ID from now on may be earlier than this.
    pub(super) floor: UnixTime,
}

/// `None` if a reset has ended `expected_run`, and with it the cursor that the request came from.
pub(super) fn grant(
    server: &Server,
    request: &Request,
    expected_run: i64,
) -> Result<Option<Grant>> {
    update(|record| {
        server.with_ledger(|ledger| {
            if ledger.run != expected_run {
                return Ok(None);
            }
            let is_first_grant = record.run != ledger.run;
            record.join(ledger);
            record.check_not_retired(ledger, request)?;
            ledger.floor = ledger.floor.max(request.floor);
            // A first grant ends a second past the clock, so that quick restarts do not add up.
            if is_first_grant || record.mark <= request.needed.max(request.floor) {
                // The odd microseconds tell this mark from an equal one that a restore brings.
                let signature = Duration::from_micros(ledger.run.cast_unsigned() % 1000);
                record.set_mark(record.mark.max(request.until.max(request.floor) + signature));
            }
            record.nodes = record.nodes.union(NodeSet::of(request.node));
            ledger.nodes = ledger.nodes.union(record.nodes);
            ledger.highest_mark = ledger.highest_mark.max(record.mark);
            Ok(Some(Grant { node: request.node, start: ledger.floor, end: record.mark }))
        })
    })
}

impl Record {
    fn from_values([until, retired, nodes, mark, run, flushed_mark]: [i64; 6]) -> Self {
        Self {
            mark: UnixTime::from_micros(mark),
            flushed_mark: UnixTime::from_micros(flushed_mark),
            run,
            nodes: NodeSet(nodes),
            retirement: Retirement { nodes: NodeSet(retired), until: UnixTime::from_micros(until) },
        }
    }

    fn values(&self) -> [i64; 6] {
        [
            self.retirement.until.as_micros(),
            self.retirement.nodes.0,
            self.nodes.0,
            self.mark.as_micros(),
            self.run,
            self.flushed_mark.as_micros(),
        ]
    }

    pub(super) fn highest_mark(&self) -> UnixTime {
        self.mark.max(self.flushed_mark)
    }

    fn set_mark(&mut self, mark: UnixTime) {
        (self.mark, self.flushed_mark) = (mark, mark);
    }

    /// Whether this run's reset covers all that the database has minted.
    pub(super) fn is_covered_by_reset(&self, ledger: &Ledger) -> bool {
        self.run != ledger.run
            && self.mark == self.flushed_mark
            && self.nodes != NodeSet::default()
            && ledger.retirement.nodes.includes(self.nodes)
            && self.mark <= ledger.retirement.until
    }

    /// Brings the record into this run. A mark that the run did not write lifts every cursor; one
    /// that it did write must not, or each new connection would add a second.
    fn join(&mut self, ledger: &mut Ledger) {
        if self.is_covered_by_reset(ledger) {
            self.retire(ledger);
        } else if self.run != ledger.run {
            ledger.floor = ledger.floor.max(self.highest_mark());
        } else if self.mark != self.flushed_mark {
            ledger.floor = ledger.floor.max(self.mark);
        }
        self.set_mark(self.highest_mark());
        self.run = ledger.run;
    }

    /// Gives up the mark, which the retirement of the nodes that it covered now stands in for.
    pub(super) fn retire(&mut self, ledger: &Ledger) {
        self.retirement = self.retirement.union(ledger.retirement);
        self.nodes = NodeSet::default();
        self.set_mark(UnixTime::from_micros(0));
    }

    fn check_not_retired(&self, ledger: &mut Ledger, request: &Request) -> Result<()> {
        let Retirement { nodes, until } = self.retirement.union(ledger.retirement);
        if !nodes.includes(NodeSet::of(request.node)) {
            return Ok(());
        }
        if request.now < until {
            return Err(Refusal::new(
                PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                format!("snowflake_reset() retired node {} until {until}", request.node),
                "Set snowflake_id.node to another node. Nodes that are equal modulo 63 retire together.",
            ));
        }
        ledger.floor = ledger.floor.max(until);
        Ok(())
    }
}
