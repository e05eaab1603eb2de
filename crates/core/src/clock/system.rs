//! The kernel's clocks, read through libc so that libfaketime can move them.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::Duration;

use crate::{Clock, UnixTime};

#[cfg(target_os = "linux")]
const COARSE: libc::clockid_t = libc::CLOCK_REALTIME_COARSE;
#[cfg(not(target_os = "linux"))]
const COARSE: libc::clockid_t = libc::CLOCK_REALTIME;

/// Reads the exact time on every call.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> UnixTime {
        UnixTime::from_micros(read_micros(libc::CLOCK_REALTIME))
    }
}

/// The default. On Linux the hot path reads the time that the kernel cached at its last tick, 1 to
/// 10 ms ago. Elsewhere it is [`SystemClock`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CoarseClock;

impl Clock for CoarseClock {
    #[inline]
    fn now(&self) -> UnixTime {
        SystemClock.now()
    }

    #[inline]
    fn recent(&self) -> UnixTime {
        UnixTime::from_micros(read_micros(COARSE))
    }
}

/// Unlike `Instant`, this has the same origin in every process, so processes can share a cursor.
pub(super) fn monotonic() -> Duration {
    Duration::from_micros(read_micros(libc::CLOCK_MONOTONIC).unsigned_abs())
}

#[inline]
#[allow(clippy::unnecessary_cast, reason = "time_t is narrower on some targets")]
fn read_micros(clock: libc::clockid_t) -> i64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is valid for writing, and all-zero bytes are a valid `timespec`.
    let time = unsafe {
        libc::clock_gettime(clock, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as i64 * 1_000_000 + i64::from(time.tv_nsec as u32 / 1000)
}
