//! This connection's process: its transaction and its callbacks.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Deref;
use std::ptr;

use pgrx::pg_sys::{self, Datum, Oid};

/// A static for one backend. Unlike `thread_local!` in a shared library, it costs no call.
pub(crate) struct PerBackend<T>(pub(crate) T);

// SAFETY: a backend has one thread, and the extension starts no other.
unsafe impl<T> Sync for PerBackend<T> {}

impl<T> Deref for PerBackend<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

pub(crate) fn check_for_interrupts() {
    pgrx::check_for_interrupts!();
}

/// True on a standby too.
#[inline]
pub(crate) fn is_read_only() -> bool {
    // SAFETY: only this thread writes the variable.
    unsafe { pg_sys::XactReadOnly }
}

/// Raises the errors that `nextval` raises where it cannot write.
pub(crate) fn require_writable(function: &CStr) {
    // SAFETY: both only read the name.
    unsafe {
        pg_sys::PreventCommandIfReadOnly(function.as_ptr());
        pg_sys::PreventCommandIfParallelMode(function.as_ptr());
    }
}

/// Whether this server, or one that it descends from, was promoted or recovered to a point in time.
/// Not for standbys.
pub(crate) fn has_changed_timeline() -> bool {
    // SAFETY: set before the first write-enabled transaction, and only by this thread.
    #[cfg(feature = "pg14")]
    let timeline = unsafe { pg_sys::ThisTimeLineID };
    // SAFETY: recovery has ended, which is the function's one requirement.
    #[cfg(not(feature = "pg14"))]
    let timeline = unsafe { pg_sys::GetWALInsertionTimeLine() };
    timeline > 1
}

/// Makes all that this transaction has logged durable, whether or not it commits.
pub(crate) fn flush_wal() {
    // SAFETY: `XactLastRecEnd` is the end of a record that this backend inserted, or zero.
    unsafe { pg_sys::XLogFlush(pg_sys::XactLastRecEnd) }
}

pub(crate) fn has_subscriptions() -> bool {
    unsafe extern "C-unwind" {
        fn CountDBSubscriptions(database: Oid) -> c_int;
    }
    // SAFETY: 14 to 18 declare it so in pg_subscription.h; the closure owns nothing to drop.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| CountDBSubscriptions(pg_sys::MyDatabaseId) > 0) }
}

/// Events for a [`listen`]er. They can arrive during error recovery, so it must only set flags.
pub(crate) trait Listener {
    fn transaction_ends();
    fn subscription_changes();
    fn table_changes();
}

/// Call once: PostgreSQL has few slots for these, and never frees them.
pub(crate) fn listen<L: Listener>() {
    extern "C-unwind" fn transaction<L: Listener>(_: pg_sys::XactEvent::Type, _: *mut c_void) {
        L::transaction_ends();
    }
    extern "C-unwind" fn subscription<L: Listener>(_: Datum, _: c_int, _: u32) {
        L::subscription_changes();
    }
    extern "C-unwind" fn table<L: Listener>(_: Datum, _: Oid) {
        L::table_changes();
    }
    let subscribed_tables = pg_sys::SysCacheIdentifier::SUBSCRIPTIONRELMAP as c_int;
    // SAFETY: the library is never unloaded, so the callbacks stay valid.
    unsafe {
        pg_sys::RegisterXactCallback(Some(transaction::<L>), ptr::null_mut());
        pg_sys::CacheRegisterSyscacheCallback(
            subscribed_tables,
            Some(subscription::<L>),
            Datum::null(),
        );
        pg_sys::CacheRegisterRelcacheCallback(Some(table::<L>), Datum::null());
    }
}
