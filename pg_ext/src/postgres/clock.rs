//! Time, as a statement sees it.

use std::time::Duration;

use pgrx::pg_sys;
use snowflake_id_backends::{Clock, CoarseClock, UnixTime};

use super::backend::check_for_interrupts;

/// 2000-01-01, from which PostgreSQL counts.
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

pub(crate) fn from_timestamptz(timestamp: i64) -> UnixTime {
    UnixTime::from_micros(timestamp.saturating_add(POSTGRES_EPOCH_MICROS))
}

pub(crate) fn to_timestamptz(time: UnixTime) -> i64 {
    time.as_micros().saturating_sub(POSTGRES_EPOCH_MICROS)
}

/// ISO 8601, which reads the same under every `IntervalStyle`.
pub(crate) fn interval_text(duration: Duration) -> String {
    format!("PT{:.6}S", duration.as_secs_f64())
}

unsafe extern "C-unwind" {
    // Declared again to bypass pgrx's `sigsetjmp` wrapper: it only reads a variable.
    safe fn GetCurrentStatementStartTimestamp() -> i64;
}

/// The coarse clock, but never before `statement_timestamp()`. Its sleep can be cancelled.
pub(crate) struct StatementClock;

impl Clock for StatementClock {
    fn now(&self) -> UnixTime {
        CoarseClock.now()
    }

    #[inline]
    fn recent(&self) -> UnixTime {
        CoarseClock.recent().max(from_timestamptz(GetCurrentStatementStartTimestamp()))
    }

    fn sleep(&self, duration: Duration) {
        let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
        let millis = duration.as_micros().div_ceil(1000);
        // SAFETY: `MyLatch` belongs to this process.
        unsafe {
            pg_sys::WaitLatch(pg_sys::MyLatch, events as _, millis as _, pg_sys::PG_WAIT_EXTENSION);
            pg_sys::ResetLatch(pg_sys::MyLatch);
        }
        check_for_interrupts();
    }
}
