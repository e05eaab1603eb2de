//! The way back from a mark in the far future.
//!
//! IDs with that date exist, so the same node would repeat them when it arrives. A reset therefore
//! retires every node used so far until then, and starts again at the clock under other nodes.

use server_state::{Lane, Reset};
use snowflake_id_backends::{Clock, Layout, UnixTime};

use super::database::Database;
use super::renewal::Storage;
use super::server::Server;
use crate::postgres::clock::StatementClock;
use crate::postgres::relation::Access;
use crate::postgres::{backend, guc};
use crate::refusal::Result;
use crate::{layouts, settings};

/// Returns the date until which nodes are retired, or `None` if no mark is ahead.
pub(crate) fn reset() -> Result<Option<UnixTime>> {
    backend::require_writable(c"snowflake_reset()");
    let (server, now) = (Server::get()?, StatementClock.now());
    let max_lead = settings::rules(&Layout::default())?.max_lead;
    let joined = server.join(now + max_lead)?;
    // Taking a new node straight from the files leaves no moment in which others could mint
    // future IDs under it.
    let setting = settings::pending_node_text()?;
    let (resets, _) = server.with_run(|run| run.marks());
    let is_in_use = |layout: &Layout| {
        let has_cursor = |lane| server.inspect((layout.key(), (resets, lane)), |_| ()).is_some();
        *layout == Layout::default() || has_cursor(Lane::Common) || has_cursor(Lane::Ahead)
    };
    let in_use = layouts::presets().chain(layouts::named()?).filter(is_in_use);
    let nodes = in_use.filter_map(|layout| settings::nodes(&setting, &layout).ok()).collect();
    let is_pending = setting != joined.node_setting;
    let reset = Reset { setting, nodes, now, max_lead };

    let database = Database::wait_for(Access::Write)?;
    let storage = Storage(server, Some(&database));
    let reset = || server_state::reset(&storage, database.read(joined.identity), &reset);
    let retired_until = database.exclusively(true, reset).unwrap_or(Ok(None))?;
    if retired_until.is_some() && is_pending {
        guc::reload_everywhere();
    }
    Ok(retired_until)
}
