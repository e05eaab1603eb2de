use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use snowflake_id_backends::{Clock, UnixTime};

/// How far the cheap reading trails the exact one, at most.
pub(crate) const KERNEL_TICK: i64 = 4000;
const SHORTEST_SLEEP: i64 = 50;

/// True time, in microseconds since the simulation began.
#[derive(Clone, Default)]
pub(crate) struct TrueTime(Arc<AtomicI64>);

impl TrueTime {
    pub(crate) fn get(&self) -> i64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn pass(&self, micros: i64) {
        self.0.fetch_add(micros, Relaxed);
    }
}

/// One host's clock: `base` at the true time `since`, running at `percent` of true speed.
pub(crate) struct HostClock {
    time: TrueTime,
    base: i64,
    since: i64,
    percent: i64,
    /// The process stalls for this long right after its next exact reading.
    pause: AtomicI64,
}

impl HostClock {
    pub(crate) fn new(time: &TrueTime, start: UnixTime) -> Self {
        let base = start.as_micros() + time.get();
        Self { time: time.clone(), base, since: time.get(), percent: 100, pause: 0.into() }
    }

    pub(crate) fn peek(&self) -> UnixTime {
        UnixTime::from_micros(self.base + (self.time.get() - self.since) * self.percent / 100)
    }

    /// A speed of 0 is a freeze, and anything near 100 is drift.
    pub(crate) fn disturb(&mut self, step: i64, percent: i64) {
        (self.base, self.since, self.percent) =
            (self.peek().as_micros() + step, self.time.get(), percent);
    }

    pub(crate) fn pause_after_next_reading(&self, micros: i64) {
        self.pause.store(micros, Relaxed);
    }
}

impl Clock for HostClock {
    fn now(&self) -> UnixTime {
        let now = self.peek();
        self.time.pass(self.pause.swap(0, Relaxed));
        now
    }

    fn recent(&self) -> UnixTime {
        UnixTime::from_micros(self.peek().as_micros().div_euclid(KERNEL_TICK) * KERNEL_TICK)
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.time.get() as u64)
    }

    fn sleep(&self, duration: Duration) {
        self.time.pass((duration.as_micros() as i64).max(SHORTEST_SLEEP));
    }
}
