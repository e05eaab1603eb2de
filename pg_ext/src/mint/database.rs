//! A database's record, in the relations of `sql/install/state.sql`.

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::{Datum, INT8OID, Oid, TEXTOID};
use server_state::{Event, History, Identity, Kind, Record};
use snowflake_id_backends::UnixTime;

use crate::STATE_SCHEMA;
use crate::postgres::call::{text_datum, text_of};
use crate::postgres::relation::{Access, Relation};
use crate::refusal::{Refusal, Result};

const HISTORY_COLUMNS: [Oid; 5] = [INT8OID, INT8OID, TEXTOID, INT8OID, INT8OID];

pub(super) struct Database {
    mark: Relation,
    /// Missing until `ALTER EXTENSION ... UPDATE` has run.
    history: Option<Relation>,
    format_1: [Option<Relation>; 4],
}

impl Database {
    /// `None` if `access` is not to wait, and it would have to.
    pub(super) fn open(access: Access) -> Result<Option<Self>> {
        let names =
            [c"mark", c"history", c"nodes", c"retired_nodes", c"retired_until", c"flushed_mark"];
        let Some([mark, history, format_1 @ ..]) = Relation::open_all(STATE_SCHEMA, names, access)
        else {
            return Ok(None);
        };
        let mark = mark.ok_or_else(|| {
            Refusal::new(
                PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE,
                format!("the mark of extension snowflake_id is missing from {STATE_SCHEMA:?}"),
                "The extension was dropped, or its objects were renamed.",
            )
        })?;
        Ok(Some(Self { mark, history, format_1 }))
    }

    /// Waits for whoever is altering the relations.
    pub(super) fn wait_for(access: Access) -> Result<Self> {
        Ok(Self::open(access)?.expect("only WriteIfFree gives up"))
    }

    pub(super) fn read(&self, server: Identity) -> Record {
        let [minted, retired, until, flushed] =
            self.format_1.each_ref().map(|sequence| sequence.as_ref().map_or(0, Relation::value));
        // The mark first: events are written before it, so none that it relies on is missed.
        let mark = UnixTime::from_micros(self.mark.value().max(flushed));
        let mut history = History::of_format_1(minted, retired, UnixTime::from_micros(until));
        match &self.history {
            Some(table) => table.for_each_row(HISTORY_COLUMNS, |row| history.0.extend(event(row))),
            None => history.0.push(Event { step: 1, server, kind: Kind::Kept, node: 0, mark }),
        }
        Record { mark, history, keeps_history: self.history.is_some() }
    }

    /// Runs `work` while no other connection writes the record. `None` if one does, unless `waits`.
    pub(super) fn exclusively<T>(&self, waits: bool, work: impl FnOnce() -> T) -> Option<T> {
        self.mark.exclusively(waits, work)
    }

    pub(super) fn write(&self, events: &[Event], mark: UnixTime) {
        if let Some(table) = &self.history {
            for Event { step, server, kind, node, mark } in events {
                let [step, server, node, mark] =
                    [*step, server.0, *node, mark.as_micros()].map(Datum::from);
                table.append(HISTORY_COLUMNS, [step, server, text_datum(kind.name()), node, mark]);
            }
        }
        self.mark.set_durably(mark.as_micros());
    }
}

fn event([step, server, kind, node, mark]: [Datum; 5]) -> Option<Event> {
    let [step, server, node, mark] = [step, server, node, mark].map(|datum| datum.value() as i64);
    let (server, mark) = (Identity(server), UnixTime::from_micros(mark));
    Some(Event { step, server, kind: Kind::from_name(&text_of(kind))?, node, mark })
}
