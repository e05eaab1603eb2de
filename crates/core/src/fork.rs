//! Notices `fork`, after which a child holds a copy of its parent's cursor and grant.

#![allow(unsafe_code)]

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORK_DEPTH: AtomicU32 = AtomicU32::new(0);

/// The process in which a value was made. Checking it costs one load, where `getpid` is a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        watch();
        Self(FORK_DEPTH.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORK_DEPTH.load(Relaxed)
    }
}

pub(crate) fn watch() {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        // SAFETY: the handler only touches atomics, which is allowed in a forked child.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(status, 0, "out of memory while registering a fork handler");
    });
}

extern "C" fn in_child() {
    FORK_DEPTH.fetch_add(1, Relaxed);
    crate::clock::forget_ticker();
}
