use std::ops::Range;
use std::time::Duration;

use super::atomic::Ordering::Acquire;
use super::atomic::{AtomicI64, AtomicU64};
use super::judge::{Judgement, Readings, judge};
use super::window::Window;
use super::{Block, Cursor};
use crate::{Clock, Error, Id, Layout, Result, Rules, UnixTime, Verdict};

/// The hot path wastes a position on meeting the limit, so it is kept out of tight spaces.
const LEAST_ROOM: u64 = if cfg!(test) { 1 } else { 16 };

/// Turns a [`Cursor`]'s positions into IDs for one holder of a node. It never takes a lock.
///
/// Use a minter with one cursor only. It mints nothing until it has [accepted](Self::accept) a
/// grant.
pub struct Minter {
    window: Window,
    pub(super) node_bits: AtomicU64,
    pub(super) granted_until: AtomicI64,
    pub(super) layout: Layout,
    pub(super) rules: Rules,
}

/// The outcome of [`Minter::try_claim`].
#[derive(Debug)]
pub enum Step {
    /// The IDs are the caller's.
    Ready(Block),
    /// Every position up to the lead is taken. Try again after this long.
    Exhausted(Duration),
    /// The clock is this far behind, and the policy is to wait for it.
    Behind(Duration),
    /// The grant has run out.
    NeedsGrant,
}

impl Minter {
    /// Checks that `rules` suit `layout`.
    pub fn new(layout: Layout, rules: Rules) -> Result<Self> {
        rules.check(&layout)?;
        Ok(Self {
            window: Window::closed(),
            node_bits: AtomicU64::new(0),
            granted_until: AtomicI64::new(i64::MIN),
            layout,
            rules,
        })
    }

    /// The layout of the IDs.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The hot path: one `fetch_add`. On `None`, call [`Minter::try_claim`].
    #[inline]
    pub fn quick_id(&self, cursor: &Cursor, recent: UnixTime) -> Option<Id> {
        // Limit, then node, then cursor: the reverse of the order in which `accept` writes them.
        let (_, limit) = self.window.at(recent)?;
        let id_at = self.layout.packer(self.node_bits.load(Acquire));
        let position = cursor.take_one();
        if position < limit {
            return Some(id_at(position));
        }
        // Otherwise callers that poll would walk the cursor into the future.
        self.window.close();
        None
    }

    /// The hot path for up to `count` IDs. On `None`, call [`Minter::try_claim`].
    #[inline]
    pub fn quick_block(&self, cursor: &Cursor, recent: UnixTime, count: u64) -> Option<Block> {
        let (fresh, limit) = self.window.at(recent)?;
        self.take(cursor, count, limit, fresh).ok()
    }

    /// The slow path: claims from 1 to `count` IDs, or says what is in the way. It never blocks.
    pub fn try_claim(&self, cursor: &Cursor, clock: &dyn Clock, count: u64) -> Result<Step> {
        self.claim_within(self.rules.max_lead, cursor, clock, count)
    }

    /// As [`Minter::try_claim`], but never runs ahead of the clock.
    pub fn try_claim_spare(&self, cursor: &Cursor, clock: &dyn Clock, count: u64) -> Result<Step> {
        self.claim_within(Duration::ZERO, cursor, clock, count)
    }

    fn claim_within(
        &self,
        lead: Duration,
        cursor: &Cursor,
        clock: &dyn Clock,
        count: u64,
    ) -> Result<Step> {
        let (layout, pace) = (&self.layout, cursor.pace());
        // The exact clock is read last, or a thread paused here would see a rollback.
        let seen = Readings {
            recent: clock.recent(),
            reached: pace.reached(),
            lifted_to: pace.lifted_to(),
            now: clock.now(),
        };
        let Judgement { tick, fresh, reached, gap } = judge(layout, self.rules.max_lead, &seen)?;

        // Nothing is recorded before this, so a wild reading that gets no grant leaves no trace.
        let grant_limit = layout.position(layout.first_tick_from(self.granted_until()));
        if layout.position(tick) >= grant_limit {
            return Ok(Step::NeedsGrant);
        }

        pace.record_gap(gap);
        let paced = match gap {
            None => {
                pace.record_reading(seen.now, clock);
                seen.now
            }
            Some(gap) => {
                pace.reach(reached);
                match self.rules.on_rollback.on_rollback(gap) {
                    Verdict::Continue => {
                        pace.follow(reached, layout.time_of(cursor.position()), clock)
                    }
                    Verdict::Wait => {
                        cursor.count_wait();
                        return Ok(Step::Behind(gap));
                    }
                    Verdict::Fail => return Err(Error::ClockBehind { gap }),
                }
            }
        };
        self.enter_tick(cursor, tick)?;

        let lead_limit = layout.position(layout.clamped_tick(paced + lead) + 1);
        let limit = grant_limit.min(lead_limit).min(layout.end_position());
        match self.take(cursor, count, limit, fresh) {
            Ok(block) => {
                if limit.saturating_sub(cursor.position()) >= LEAST_ROOM {
                    self.window.open(&block.fresh, limit);
                }
                Ok(Step::Ready(block))
            }
            Err(position) if position >= layout.end_position() => {
                Err(layout.outside_lifetime(layout.time_of(position + 1)))
            }
            Err(position) if position >= lead_limit => {
                let wanted = layout.time_of(position);
                if lead == self.rules.max_lead {
                    cursor.count_wait();
                    if gap.is_none() && pace.clock_has_stopped(clock) {
                        pace.follow(reached, wanted, clock);
                    }
                }
                Ok(Step::Exhausted(wanted.since(paced + lead)))
            }
            Err(_) => Ok(Step::NeedsGrant),
        }
    }

    /// `limit` must have been read before this call, for the reason given in `quick_id`.
    #[inline]
    fn take(
        &self,
        cursor: &Cursor,
        count: u64,
        limit: u64,
        fresh: Range<UnixTime>,
    ) -> Result<Block, u64> {
        let id_at = self.layout.packer(self.node_bits.load(Acquire));
        let positions = cursor.take(&self.layout, count, limit)?;
        Ok(Block {
            next: id_at(positions.start).0,
            step: self.layout.id_step(),
            remaining: positions.end - positions.start,
            fresh,
        })
    }

    /// Lifts the cursor to the start of `tick`'s sequence, unless it is there or later already.
    pub(super) fn enter_tick(&self, cursor: &Cursor, tick: u64) -> Result<()> {
        let (start, ids_per_tick) = (self.layout.position(tick), self.layout.ids_per_tick());
        if cursor.position() < start {
            let first = self.rules.sequence_start.first(tick, ids_per_tick);
            if first >= ids_per_tick {
                return Err(Error::out_of_range("sequence", first, ids_per_tick - 1));
            }
            cursor.lift(start | first);
        }
        Ok(())
    }
}
