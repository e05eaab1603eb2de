//! The clocks of a Unix kernel, read through libc so that libfaketime can move them.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::Duration;

use crate::UnixTime;

#[cfg(target_os = "linux")]
const COARSE: libc::clockid_t = libc::CLOCK_REALTIME_COARSE;
#[cfg(not(target_os = "linux"))]
const COARSE: libc::clockid_t = libc::CLOCK_REALTIME;

#[inline]
pub(super) fn exact() -> UnixTime {
    UnixTime::from_micros(read_micros(libc::CLOCK_REALTIME))
}

#[inline]
pub(super) fn coarse() -> UnixTime {
    UnixTime::from_micros(read_micros(COARSE))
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
