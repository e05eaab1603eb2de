//! Time, as a statement sees it.

use std::cell::{Cell, OnceCell};
use std::ffi::c_int;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use pgrx::pg_sys::{self, ffi::pg_guard_ffi_boundary};
use snowflake_id_backends::{Clock, CoarseClock, UnixTime};

use super::backend::{PerBackend, check_for_interrupts};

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
    // As in utils/timeout.h, which pgrx leaves out.
    fn RegisterTimeout(id: c_int, handler: extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
}

/// Less than the coarse clock's own step on most kernels.
const HOLD_MILLIS: c_int = 2;
/// A timer pays off only if this many calls come within this long. Inserts are too slow to qualify.
const PROBE: (u32, Duration) = (256, Duration::from_micros(50));
const NO_STATEMENT: i64 = i64::MIN;

/// The start of the statement for which `HELD` stands in for the clock. A signal handler clears it.
static HELD_FOR: AtomicI64 = AtomicI64::new(NO_STATEMENT);
static HELD: PerBackend<Cell<UnixTime>> = PerBackend(Cell::new(UnixTime::MIN));
/// How many more hot-path calls there may be before the slow path takes a look.
static CALLS_LEFT: PerBackend<Cell<u32>> = PerBackend(Cell::new(0));

/// The coarse clock, but never before `statement_timestamp()`. Its sleep can be cancelled.
pub(crate) struct StatementClock;

impl StatementClock {
    /// The reading for the hot path, or `None` when it is time for [`Self::hold_if_busy`].
    #[inline(always)]
    pub(crate) fn quick_reading(&self) -> Option<UnixTime> {
        if HELD_FOR.load(Relaxed) == GetCurrentStatementStartTimestamp() {
            return Some(HELD.get());
        }
        CALLS_LEFT.set(CALLS_LEFT.get().checked_sub(1)?);
        Some(self.recent())
    }

    /// Call on the slow path. In a statement that does little but mint, it holds one reading until a
    /// timer drops it, because even the coarse clock is a fifth of a call's cost.
    pub(crate) fn hold_if_busy(&self) {
        static PROBE_START: PerBackend<Cell<Option<UnixTime>>> = PerBackend(Cell::new(None));
        static TIMER: PerBackend<OnceCell<c_int>> = PerBackend(OnceCell::new());
        extern "C" fn release() {
            StatementClock.release();
        }

        let (statement, now) = (GetCurrentStatementStartTimestamp(), self.now());
        self.release();
        let Some(probe_start) = PROBE_START.take().filter(|_| CALLS_LEFT.get() == 0) else {
            PROBE_START.set(Some(now));
            return CALLS_LEFT.set(PROBE.0);
        };
        if now <= probe_start || now > probe_start + PROBE.1 {
            return CALLS_LEFT.set(u32::MAX);
        }
        // SAFETY: any ID past the built-in ones asks for a free slot. The handler only stores to an
        // atomic, and the closures own nothing to drop.
        unsafe {
            let timer = *TIMER
                .get_or_init(|| pg_guard_ffi_boundary(|| RegisterTimeout(c_int::MAX, release)));
            HELD.set(now.max(from_timestamptz(statement)));
            HELD_FOR.store(statement, Relaxed);
            pg_guard_ffi_boundary(|| enable_timeout_after(timer, HOLD_MILLIS));
        }
    }

    /// Call when a transaction ends, because error recovery cancels timers.
    pub(crate) fn release(&self) {
        HELD_FOR.store(NO_STATEMENT, Relaxed);
    }
}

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
