use super::os;
use crate::{Clock, UnixTime};

/// Reads the exact time on every call.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[inline]
    fn now(&self) -> UnixTime {
        os::exact()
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
        os::coarse()
    }
}
