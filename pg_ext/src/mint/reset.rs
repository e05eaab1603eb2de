//! The way back from a mark in the far future.
//!
//! IDs with that date exist, so the same node would repeat them when it arrives. A reset therefore
//! retires every node used so far until then, and starts a new run, with new cursors, at the clock.

use std::time::Duration;

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::{Clock, Layout, UnixTime};
use snowflake_id_core::mint::Minter;

use super::mark::{self, NodeSet, Retirement};
use super::server::{Server, new_run};
use crate::postgres::backend;
use crate::postgres::clock::StatementClock;
use crate::postgres::guc;
use crate::refusal::{Refusal, Result};
use crate::{layouts, settings};

/// Covers the rest of the last tick, however long, and a renewal that is racing with the reset.
const MARGIN: Duration = Duration::from_secs(86_400);

/// Returns the date until which nodes are retired, or `None` if the mark is not ahead.
pub(crate) fn reset() -> Result<Option<UnixTime>> {
    backend::require_writable(c"snowflake_reset()");
    // Taking the new node straight from the files leaves no moment in which others could mint
    // future IDs under it.
    guc::reload_here();
    let (node, layout) = configured_node()?;
    let rules = settings::rules(&layout)?;
    let (server, now) = (Server::get()?, StatementClock.now());
    server.run(now, rules.max_lead);
    let (minter, run) = (Minter::new(layout, rules)?, new_run());
    let retired_until = mark::update(|record| {
        server.with_ledger(|ledger| {
            if !record.is_covered_by_reset(ledger) {
                let highest = record.highest_mark().max(ledger.highest_mark).max(ledger.floor);
                if minter.clock_gap_to(highest, now).is_zero() {
                    return Ok(None);
                }
                let retirement = ledger.retirement.union(Retirement {
                    nodes: record.nodes.union(ledger.nodes),
                    until: highest + MARGIN,
                });
                if retirement.union(record.retirement).nodes.includes(NodeSet::of(node)) {
                    return Err(node_was_used(node, highest));
                }
                ledger.restart(run, retirement);
            }
            record.retire(ledger);
            Ok(Some(record.retirement.until))
        })
    })?;
    if retired_until.is_some() {
        guc::reload_everywhere();
    }
    Ok(retired_until)
}

/// A node that is given by field means something only in a layout that has those fields.
fn configured_node() -> Result<(u64, Layout)> {
    let in_layout = |layout| Ok((settings::node(&layout)?.unwrap_or(0), layout));
    let mut layouts = layouts::presets().chain(layouts::named()?);
    match layouts.find_map(|layout| in_layout(layout).ok()) {
        Some(found) => Ok(found),
        None => in_layout(Layout::default()),
    }
}

fn node_was_used(node: u64, highest: UnixTime) -> Refusal {
    Refusal::new(
        PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!("node {node} may have minted IDs up to {highest}, and would repeat them"),
        "Set snowflake_id.node to a node never used here (nor one equal to such a node modulo 63) \
         and, without reloading, call snowflake_reset() again.",
    )
}
