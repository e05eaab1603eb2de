//! The standard library's clocks, for systems other than Unix.

use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

pub(super) use exact as coarse;

use crate::UnixTime;

#[inline]
pub(super) fn exact() -> UnixTime {
    SystemTime::now().into()
}

pub(super) fn monotonic() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
