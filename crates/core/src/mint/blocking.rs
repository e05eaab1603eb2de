use std::time::Duration;

use super::{Block, Cursor, Minter, Step};
use crate::{Clock, Error, Result};

/// Sleeps are cut into slices, so that a clock that is put right is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

impl Minter {
    /// Claims from 1 to `count` IDs, sleeping and calling `renew` as needed, within `max_wait`.
    ///
    /// `renew` gets the time that is left, and should [accept](Self::accept) a new grant. A
    /// rollback policy that chooses to wait adds its gap to the limit, once.
    pub fn claim(
        &self,
        cursor: &Cursor,
        clock: &dyn Clock,
        count: u64,
        renew: impl FnMut(Duration) -> Result<()>,
    ) -> Result<Block> {
        self.claim_since(None, cursor, clock, count, renew)
    }

    /// `started` is the monotonic time at which the caller began to wait, if it has.
    pub(crate) fn claim_since(
        &self,
        mut started: Option<Duration>,
        cursor: &Cursor,
        clock: &dyn Clock,
        count: u64,
        mut renew: impl FnMut(Duration) -> Result<()>,
    ) -> Result<Block> {
        let mut allowed_gap = None;
        loop {
            let pause = match self.try_claim(cursor, clock, count)? {
                Step::Ready(block) => return Ok(block),
                Step::Exhausted(pause) => Some(pause),
                Step::Behind(gap) => {
                    allowed_gap.get_or_insert(gap);
                    Some(gap)
                }
                Step::NeedsGrant => None,
            };
            let now = clock.monotonic();
            let waited = now.saturating_sub(*started.get_or_insert(now));
            let max_wait = self.rules.max_wait;
            let limit = max_wait.saturating_add(allowed_gap.unwrap_or_default());
            match (pause, limit.checked_sub(waited)) {
                (Some(pause), Some(left)) if pause <= left => clock.sleep(pause.min(LONGEST_SLEEP)),
                (Some(_), _) => return Err(Error::ClockTimeout { limit }),
                (None, Some(left)) => renew(left)?,
                (None, None) => return Err(Error::StoreTimeout { limit }),
            }
        }
    }
}
