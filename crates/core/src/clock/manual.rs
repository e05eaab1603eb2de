use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::time::Duration;

use crate::time::micros;
use crate::{Clock, UnixTime};

/// A clock for tests. It moves when told to and when a generator sleeps. Clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Readings>);

#[derive(Debug)]
struct Readings {
    wall: AtomicI64,
    monotonic: AtomicU64,
}

impl ManualClock {
    /// A clock that reads `now`.
    pub fn new(now: UnixTime) -> Self {
        Self(Arc::new(Readings {
            wall: AtomicI64::new(now.as_micros()),
            monotonic: AtomicU64::new(0),
        }))
    }

    /// Steps the time, as an administrator or NTP would. The monotonic clock does not move.
    pub fn set(&self, now: UnixTime) {
        self.0.wall.store(now.as_micros(), SeqCst);
    }

    /// Lets `duration` pass.
    pub fn advance(&self, duration: Duration) {
        let elapsed = micros(duration);
        self.0.wall.fetch_add(elapsed, SeqCst);
        self.0.monotonic.fetch_add(elapsed.unsigned_abs(), SeqCst);
    }
}

impl Clock for ManualClock {
    fn now(&self) -> UnixTime {
        UnixTime::from_micros(self.0.wall.load(SeqCst))
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.0.monotonic.load(SeqCst))
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration);
    }
}
