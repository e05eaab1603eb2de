//! A subscriber with no node would be node 0, and so may its publisher be.

use std::cell::Cell;

use pgrx::PgSqlErrorCode;

use crate::postgres::backend::{self, PerBackend};
use crate::postgres::query;
use crate::refusal::{Refusal, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Nothing,
    NoSubscriptions,
    NoSubscribedDefault,
}

static KNOWN: PerBackend<Cell<Known>> = PerBackend(Cell::new(Known::Nothing));
static CHANGES: PerBackend<Cell<u64>> = PerBackend(Cell::new(0));

pub(super) fn subscription_changed() {
    KNOWN.set(Known::Nothing);
    CHANGES.update(|changes| changes + 1);
}

pub(super) fn table_changed() {
    if KNOWN.get() != Known::NoSubscriptions {
        subscription_changed();
    }
}

/// Refuses if this database subscribes to a table whose default mints.
pub(super) fn check() -> Result<()> {
    if KNOWN.get() != Known::Nothing {
        return Ok(());
    }
    let changes = CHANGES.get();
    let mut known = Known::NoSubscriptions;
    if backend::has_subscriptions() {
        if let [table] = &query::strings(c"SELECT snowflake_id_state.subscribed_table()", "")[..] {
            return Err(Refusal::new(
                PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                format!("this database subscribes to {table}, but snowflake_id.node is not set"),
                "Both servers could be node 0. Give each writer its own snowflake_id.node, and reload.",
            ));
        }
        known = Known::NoSubscribedDefault;
    }
    if CHANGES.get() == changes {
        KNOWN.set(known);
    }
    Ok(())
}
