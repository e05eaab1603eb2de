//! One connection's minting in one layout, under one revision of the run and of its own settings.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pgrx::{PgLogLevel, PgSqlErrorCode};
use server_state::{Ask, Demand, Nodes, Permit};
use snowflake_id_backends::{Clock, Error, Grant, Id, Layout, Rules, UnixTime};
use snowflake_id_core::mint::{Block, Cursor, Minter};

use super::renewal::Renewal;
use super::server::Server;
use crate::postgres::backend;
use crate::postgres::clock::StatementClock;
use crate::refusal::{Refusal, Result};
use crate::settings;

const WARNING_INTERVAL: Duration = Duration::from_secs(60);
/// As in core, a grant is renewed when this much of it is left.
const RENEWAL_MARGIN: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NodeFrom {
    Server,
    /// IDs come with node 0, and the caller puts its own in.
    Caller,
}

pub(super) struct Generator {
    minter: Minter,
    cursor: &'static Cursor,
    reloads: u64,
    permit: Permit,
    renewal: Renewal,
}

impl Generator {
    /// `None` if the run changed meanwhile. Its cursor is pinned at `place`.
    #[cold]
    pub(super) fn new(
        (layout, node_from): (Layout, NodeFrom),
        place: usize,
        floor: UnixTime,
    ) -> Result<Option<Self>> {
        let (reloads, rules) = (settings::reloads(), settings::rules(&layout)?);
        // A layout that cannot mint must not take a cursor, nor a wild clock start the run.
        let (minter, mut ask) = first_ask(&layout, rules)?;
        let server = Server::get()?;
        let joined = server.join(ask.now + ask.max_lead)?;
        if node_from == NodeFrom::Server || layout.node_count() == 1 {
            ask.nodes = settings::nodes(&joined.node_setting, &layout)?;
        }
        (ask.revision, ask.floor) = (joined.revision, floor);
        let renewal = Renewal { server, identity: joined.identity, ask };
        let Some(permit) = renewal.first()? else { return Ok(None) };
        let (cursor, start) = server.pin((layout.key(), permit.cursors), place);
        minter.accept(cursor, &Grant { start: start.max(permit.grant.start), ..permit.grant })?;
        Ok(Some(Self { minter, cursor, reloads, permit, renewal }))
    }

    #[inline(always)]
    pub(super) fn is_current(&self) -> bool {
        self.renewal.server.is_at(self.permit.revision) && self.reloads == settings::reloads()
    }

    /// The hot path. It cannot panic or raise an error.
    #[inline(always)]
    pub(super) fn quick_id(&self) -> Option<Id> {
        let id = self.minter.quick_id(self.cursor, StatementClock.recent())?;
        self.is_current().then_some(id)
    }

    /// From 1 to `count` IDs, or `None` if this generator is out of date.
    pub(super) fn claim(&mut self, count: u64) -> Result<Option<Block>> {
        let quick = |recent| self.minter.quick_block(self.cursor, recent, count);
        let block = match (count > 1).then(|| quick(StatementClock.recent())).flatten() {
            Some(block) => Some(block),
            None => self.claim_slowly(count)?,
        };
        Ok(block.filter(|_| self.is_current()))
    }

    fn claim_slowly(&mut self, count: u64) -> Result<Option<Block>> {
        // Renewals happen out here, so that a slow disk does not count against the wait limit.
        let needs_grant = |limit| Err(Error::StoreTimeout { limit });
        while self.is_current() {
            match self.minter.claim(self.cursor, &StatementClock, count, needs_grant) {
                Err(Error::StoreTimeout { .. }) => self.renew(true)?,
                Err(error) => return Err(self.explain(error)),
                Ok(block) => {
                    if self.cursor.clock_is_behind() {
                        self.warn_if_behind();
                    }
                    if self.permit.grant.end
                        < StatementClock.recent() + RENEWAL_MARGIN + self.permit.slack
                        || self.minter.renewal_is_due(self.cursor)
                    {
                        self.renew(false)?;
                    }
                    return Ok(Some(block));
                }
            }
        }
        Ok(None)
    }

    /// Lengthens the permit, if the run has not changed. Unless `waits`, it leaves that to another
    /// connection that is at it already.
    #[cold]
    fn renew(&mut self, waits: bool) -> Result<()> {
        let Renewal { server, ask, .. } = &mut self.renewal;
        if !server.with_run(|run| run.lengthen(ask.database, &mut self.permit)) {
            let wanted = self.minter.request(self.cursor, &StatementClock)?;
            let by_clock = self.minter.request(&Cursor::default(), &StatementClock)?;
            let (cursors, needed) = (self.permit.cursors, self.permit.grant.end);
            let demand = Some(Demand { cursors, needed, until: wanted.until });
            (ask.now, ask.until, ask.demand) = (StatementClock.now(), by_clock.until, demand);
            ask.revision = self.permit.revision;
            let terms = |permit: &Permit| (permit.revision, permit.cursors, permit.grant.node);
            match self.renewal.next(&self.permit, waits)? {
                Some(permit) if terms(&permit) == terms(&self.permit) => self.permit = permit,
                None if !waits => return Ok(()),
                // No run has this revision, so the place builds a new generator.
                _ => self.permit.revision = 0,
            }
        }
        if self.is_current() {
            self.minter.accept(self.cursor, &self.permit.grant)?;
        }
        Ok(())
    }

    /// The time from which a node of the caller's may mint, if a reset has put that off.
    pub(super) fn retired_until(&self, node: u64) -> Option<UnixTime> {
        Some(self.permit.retired.retired_until(node)).filter(|until| *until > UnixTime::MIN)
    }

    #[inline]
    pub(super) fn has_retired_nodes(&self) -> bool {
        !self.permit.retired.0.is_empty()
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        self.minter.layout()
    }

    #[cold]
    fn explain(&self, error: Error) -> Refusal {
        let (layout, now) = (self.layout(), StatementClock.now());
        match error {
            Error::ClockTimeout { limit } if layout.tick() > limit => {
                long_tick(layout, now + self.cursor.status(layout, || now).lead)
            }
            error => error.into(),
        }
    }

    /// Warns at most once a minute for the whole server.
    #[cold]
    fn warn_if_behind(&self) {
        let gap = self.cursor.status(self.layout(), || StatementClock.now()).clock_gap;
        if gap < self.layout().tick() {
            return;
        }
        let now = StatementClock.monotonic();
        let is_due = |due: u64| (now.as_secs() >= due).then(|| (now + WARNING_INTERVAL).as_secs());
        let next_warning = &self.renewal.server.shared.next_clock_warning;
        if next_warning.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
            let warning = Refusal::new(
                PgSqlErrorCode::ERRCODE_WARNING,
                format!("snowflake_id: the clock is {gap:.3?} behind a time that IDs have reached"),
                "IDs stay unique. See the view snowflake_status, and snowflake_reset() for a long gap.",
            );
            warning.report_at(PgLogLevel::WARNING).send();
        }
    }
}

/// A minter, and its request before it has a cursor or knows the server's settings.
pub(super) fn first_ask(layout: &Layout, rules: Rules) -> Result<(Minter, Ask)> {
    let (now, max_lead) = (StatementClock.now(), rules.max_lead);
    let minter = Minter::new(*layout, rules)?;
    let ask = Ask {
        database: backend::database(),
        nodes: Nodes::Given,
        revision: 0,
        now,
        max_lead,
        until: minter.request(&Cursor::default(), &StatementClock)?.until,
        floor: UnixTime::MIN,
        demand: None,
    };
    Ok((minter, ask))
}

pub(super) fn long_tick(layout: &Layout, next_tick: UnixTime) -> Refusal {
    Refusal::new(
        PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        format!(
            "this layout's tick lasts {:?}, and the next free one starts at {next_tick}",
            layout.tick()
        ),
        "A restart, a restore or a change of node ends the tick under way, and so does running out \
         of IDs. Use a layout whose tick is 10 s or less.",
    )
}
