use std::ops::Range;

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicI64, AtomicU64};
use crate::UnixTime;

/// The slow path's last decision, kept for the hot path: while the clock reads `from..until`,
/// positions below `limit` may be minted.
///
/// Racing writers can leave a mix of decisions. That is safe because each word stays true by
/// itself: the cursor never falls below the tick that an `until` was set for, and a `limit` never
/// exceeds a grant.
#[derive(Debug)]
pub(super) struct Window {
    from: AtomicI64,
    until: AtomicI64,
    limit: AtomicU64,
}

impl Window {
    pub(super) fn closed() -> Self {
        Self { from: AtomicI64::new(0), until: AtomicI64::new(i64::MIN), limit: AtomicU64::new(0) }
    }

    pub(super) fn open(&self, readings: &Range<UnixTime>, limit: u64) {
        self.limit.store(limit, Release);
        self.from.store(readings.start.as_micros(), Relaxed);
        self.until.store(readings.end.as_micros(), Release);
    }

    #[inline]
    pub(super) fn close(&self) {
        self.until.store(i64::MIN, Relaxed);
    }

    /// The readings and the limit, if the window is open at `recent`.
    #[inline]
    pub(super) fn at(&self, recent: UnixTime) -> Option<(Range<UnixTime>, u64)> {
        let until = UnixTime::from_micros(self.until.load(Acquire));
        let readings = UnixTime::from_micros(self.from.load(Relaxed))..until;
        let open = readings.contains(&recent);
        open.then(|| (readings, self.limit.load(Acquire)))
    }
}
