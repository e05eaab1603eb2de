//! A row of `snowflake_status`: the next call is rehearsed on a copy of the run. It writes
//! nothing, and works on a standby.

use std::time::Duration;

use pgrx::PgSqlErrorCode;
use serde_json::{Map, Value, json};
use server_state::{Nodes, Record};
use snowflake_id_backends::{Clock, Error, Layout, Verdict};
use snowflake_id_core::mint::Cursor;

use super::data_directory;
use super::database::Database;
use super::generator::{NodeFrom, first_ask, long_tick};
use super::renewal::copy_warning;
use super::server::Server;
use crate::postgres::backend;
use crate::postgres::clock::{StatementClock, interval_text};
use crate::postgres::relation::Access;
use crate::refusal::{Refusal, Result};
use crate::settings;

type Row = Map<String, Value>;

pub(crate) fn status(layout: Result<Layout>, node_from: NodeFrom) -> Result<Value> {
    let record = Database::wait_for(Access::Read)?.read(data_directory::identity()?.0);
    let (server, mut row) = (Server::get()?, Row::new());
    let zero = interval_text(Duration::ZERO);
    let mark = (record.mark.as_micros() != 0).then(|| record.mark.to_string());
    set(
        &mut row,
        json!({ "mark": mark, "lead": zero, "clock_gap": zero, "waits": 0, "rollbacks": 0 }),
    );
    let rehearsed =
        layout.and_then(|layout| rehearse(server, record, &layout, node_from, &mut row));
    set(&mut row, json!({ "problem": rehearsed.err().map(|refusal| refusal.message) }));
    Ok(row.into())
}

fn set(row: &mut Row, columns: Value) {
    if let Value::Object(columns) = columns {
        row.extend(columns);
    }
}

/// Fills in `row` as far as it gets.
fn rehearse(
    server: Server,
    mut record: Record,
    layout: &Layout,
    node_from: NodeFrom,
    row: &mut Row,
) -> Result<()> {
    set(row, json!({ "expires_at": layout.expiry().to_string() }));
    let rules = settings::rules(layout)?;
    let (minter, mut ask) = first_ask(layout, rules.clone())?;
    let mut run = server.rehearsal(&settings::node_text()?, ask.now + ask.max_lead)?;
    if let Some(name) = settings::unknown_layout_in(run.setting()) {
        let warning =
            format!("snowflake_id.node names {name:?}, which is no layout in this database");
        set(row, json!({ "warning": warning }));
    }
    if node_from == NodeFrom::Server {
        ask.nodes = settings::nodes(run.setting(), layout)?;
    }
    let (permit, _) = run.grant(&mut data_directory::read()?, &mut record, &ask)?;
    let (node, is_standby) = (permit.grant.node, backend::timeline().is_none());
    let (node, source) = match &ask.nodes {
        Nodes::Given => (None, "given"),
        Nodes::Set(range) if range.start() == range.end() => (Some(node), "named"),
        // A standby chooses when it is promoted.
        _ => (Some(node).filter(|_| !is_standby), "chosen"),
    };
    set(row, json!({ "node": node, "node_source": source }));
    if permit.shares_named_node && !is_standby {
        set(row, json!({ "warning": copy_warning(permit.grant.node).message }));
    }

    let look = |cursor: &Cursor| cursor.status(layout, || StatementClock.now());
    let in_use = server.inspect((layout.key(), permit.cursors), look);
    // Until a connection takes the permit up, only its start shows that the clock is behind.
    let lifted = Cursor::default();
    minter.accept(&lifted, &permit.grant)?;
    let status = in_use.unwrap_or_else(|| look(&lifted));
    let lead = status.lead.max(look(&lifted).lead);
    let clock_gap = status.clock_gap.max(minter.clock_gap_to(permit.grant.start, ask.now));
    set(
        row,
        json!({
            "in_use": in_use.is_some(),
            "lead": interval_text(lead),
            "clock_gap": interval_text(clock_gap),
            "waits": status.waits,
            "rollbacks": status.rollbacks,
        }),
    );

    if is_standby {
        let code = PgSqlErrorCode::ERRCODE_READ_ONLY_SQL_TRANSACTION;
        return Err(Refusal::new(code, "a standby cannot mint", "Promote it first."));
    }
    layout.compose(ask.now + lead, 0, 0)?;
    if clock_gap >= layout.tick() && rules.on_rollback.on_rollback(clock_gap) == Verdict::Fail {
        return Err(Error::ClockBehind { gap: clock_gap }.into());
    }
    if layout.tick() > rules.max_wait && lead > clock_gap + rules.max_lead + rules.max_wait {
        return Err(long_tick(layout, ask.now + lead));
    }
    Ok(())
}
