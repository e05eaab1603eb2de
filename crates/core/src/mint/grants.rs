//! When a minter asks for time, how much, and how it takes a grant up.

use std::time::{Duration, Instant};

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::judge::{PAST_CLOCK, PAST_CURSOR, gap_to_mark};
use super::{Cursor, Minter};
use crate::{Clock, Error, Grant, GrantRequest, Result, UnixTime};

impl Minter {
    /// What to ask the store for.
    pub fn request(&self, cursor: &Cursor, clock: &dyn Clock) -> Result<GrantRequest> {
        let made_at = Instant::now();
        let clock = clock.recent().max(clock.now());
        self.layout.tick_at(clock)?;
        let (now, next) = self.demand(cursor, clock);
        let length = self.rules.grant_length;
        Ok(GrantRequest {
            needed: next.max(now),
            until: (now + PAST_CLOCK).max(next + PAST_CURSOR),
            horizon: now + PAST_CLOCK + self.rules.max_lead,
            made_at,
            clock,
            outlast: if length > PAST_CLOCK { length } else { Duration::ZERO },
        })
    }

    /// Whether half of the grant is gone, so that renewing now keeps callers from waiting later.
    pub fn renewal_is_due(&self, cursor: &Cursor) -> bool {
        self.renewal_is_due_in(Duration::ZERO, cursor)
    }

    pub(crate) fn renewal_is_due_in(&self, delay: Duration, cursor: &Cursor) -> bool {
        let (now, next) = self.demand(cursor, UnixTime::MIN);
        self.granted_until() - delay < (now + PAST_CLOCK / 2).max(next + PAST_CURSOR / 2)
    }

    /// Starts minting in `grant`. Calls must not overlap each other; they may overlap minting.
    pub fn accept(&self, cursor: &Cursor, grant: &Grant) -> Result<()> {
        let layout = &self.layout;
        if grant.node >= layout.node_count() {
            return Err(Error::out_of_range("node", grant.node, layout.node_count() - 1));
        }
        // Cursor, then node, then limit. Whoever sees the new limit or node takes a position inside
        // this grant, or one past every limit that was set for the old node.
        let node_bits = layout.node_bits(grant.node);
        let mut start = grant.start;
        if node_bits != self.node_bits.load(Relaxed) {
            start = start.max(self.granted_until());
        }
        cursor.pace().record_lift(start);
        self.enter_tick(cursor, layout.first_tick_from(start))?;
        self.node_bits.store(node_bits, Release);
        self.granted_until.fetch_max(grant.end.as_micros(), Release);
        Ok(())
    }

    /// How far behind a clock that reads `now` must be, at least, for a store to hold `mark`.
    /// Zero if a holder with a healthy clock could have left that mark.
    pub fn clock_gap_to(&self, mark: UnixTime, now: UnixTime) -> Duration {
        gap_to_mark(mark, now, self.rules.max_lead)
    }

    /// The time from which nothing has been minted. Only meaningful once minting has stopped.
    pub fn unused_from(&self, cursor: &Cursor) -> UnixTime {
        let last = cursor.position().saturating_sub(1);
        self.layout.time_of(last) + Duration::from_micros(1)
    }

    pub(crate) fn node(&self) -> u64 {
        self.layout.node_of_bits(self.node_bits.load(Relaxed))
    }

    pub(crate) fn granted_until(&self) -> UnixTime {
        UnixTime::from_micros(self.granted_until.load(Acquire))
    }

    /// The time that counts as now, and the time of the next ID as far as the lead allows it.
    fn demand(&self, cursor: &Cursor, now: UnixTime) -> (UnixTime, UnixTime) {
        let now = now.max(cursor.pace().reached());
        let next = self.layout.time_of(cursor.position());
        (now, next.min(now + self.rules.max_lead))
    }
}
