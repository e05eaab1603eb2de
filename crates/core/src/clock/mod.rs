mod cached;
mod manual;
#[cfg_attr(not(unix), path = "portable.rs")]
mod os;
mod system;

use std::sync::atomic::AtomicI64;
use std::time::Duration;

pub use cached::CachedClock;
pub use manual::ManualClock;
pub use system::{CoarseClock, SystemClock};

use crate::UnixTime;

/// A source of time. Uniqueness never depends on it; it decides how true an ID's time is.
pub trait Clock: Send + Sync {
    /// The exact time. Waits and rollbacks are decided on this reading only.
    fn now(&self) -> UnixTime;

    /// A cheaper reading for the hot path. It may trail [`Clock::now`], but never leads it.
    fn recent(&self) -> UnixTime {
        self.now()
    }

    /// Time since a fixed point, from a clock that is never set.
    fn monotonic(&self) -> Duration {
        os::monotonic()
    }

    /// Blocks for about `duration`.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    /// A cell that holds [`Clock::recent`] in Unix microseconds, or `i64::MAX` when it is out of
    /// date. A generator reads it in place of making a call.
    fn cell(&self) -> Option<&'static AtomicI64> {
        None
    }
}
