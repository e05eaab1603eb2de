use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pgrx::{PgLogLevel, PgSqlErrorCode};
use serde_json::{Value, json};
use snowflake_id_backends::{Clock, Layout};
use snowflake_id_core::mint::{Cursor, Minter};

use super::mark;
use super::server::Server;
use crate::postgres::clock::{StatementClock, interval_text};
use crate::refusal::{Refusal, Result};
use crate::settings;

const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// Warns at most once a minute for the whole server.
pub(super) fn warn_if_behind(server: &Server, cursor: &Cursor, layout: &Layout) {
    let gap = cursor.status(layout, || StatementClock.now()).clock_gap;
    if gap < layout.tick() {
        return;
    }
    let now = StatementClock.monotonic();
    let is_due = |due: u64| (now.as_secs() >= due).then(|| (now + WARNING_INTERVAL).as_secs());
    if server.next_warning.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
        let warning = Refusal::new(
            PgSqlErrorCode::ERRCODE_WARNING,
            format!("snowflake_id: the clock is {gap:.3?} behind a time that IDs have reached"),
            "IDs stay unique. See the view snowflake_status, and snowflake_reset() for a long gap.",
        );
        warning.report(PgLogLevel::WARNING);
    }
}

/// One row of `snowflake_status`. It writes nothing, and works on a standby.
pub(crate) fn status(layout: &Layout) -> Result<Value> {
    let (cursor, unused) = (Server::get()?.existing_cursor(layout), Cursor::default());
    let mark = mark::peek()?;
    let status = cursor.unwrap_or(&unused).status(layout, || StatementClock.now());
    // Until something mints, only the mark shows that the clock is behind.
    let minter = settings::rules(layout).and_then(|rules| Ok(Minter::new(*layout, rules)?));
    let mark_gap = minter.as_ref().map(|minter| minter.clock_gap_to(mark, StatementClock.now()));
    let clock_gap = status.clock_gap.max(mark_gap.unwrap_or_default());
    let node = minter.and_then(|_| settings::node(layout));
    Ok(json!({
        "in_use": cursor.is_some(),
        "node": node.as_ref().ok().map(|node| node.unwrap_or(0)),
        "lead": interval_text(status.lead),
        "clock_gap": interval_text(clock_gap),
        "mark": (mark.as_micros() != 0).then(|| mark.to_string()),
        "waits": status.waits,
        "rollbacks": status.rollbacks,
        "problem": node.err().map(|refusal| refusal.message),
    }))
}
