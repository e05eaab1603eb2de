//! One value for the whole server, with or without `shared_preload_libraries`.

use std::cell::UnsafeCell;
use std::ffi::CStr;

use pgrx::pg_sys;

const NAME: &CStr = c"snowflake_id";

/// A value that can live in shared memory: it has no pointers, and changes only through atomics
/// and [`Locked`]. It is lost, and made anew, whenever the server restarts or recovers from a crash.
pub(crate) trait ServerWide: Sync + Sized + 'static {
    /// Must not raise an error: other processes would find the memory unset.
    fn new() -> Self;
}

/// Plain data under `AddinShmemInitLock`, the one lock that exists without preloading.
#[repr(transparent)]
pub(crate) struct Locked<T>(UnsafeCell<T>);

// SAFETY: the value is only reached under the lock.
unsafe impl<T: Send> Sync for Locked<T> {}

impl<T> Locked<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// `work` must be brief, and must neither nest this call nor call into PostgreSQL.
    pub(crate) fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the lock is exclusive across all processes.
        under_lock(|| work(unsafe { &mut *self.0.get() }))
    }
}

/// There is no guard to drop: after an error, the abort releases the lock.
fn under_lock<R>(work: impl FnOnce() -> R) -> R {
    const ADDIN_SHMEM_INIT_LOCK: usize = 21;
    // SAFETY: the index is that of lwlocknames.h in 14 to 18, and the array is set up before any
    // caller runs.
    unsafe {
        let lock = &raw mut (*pg_sys::MainLWLockArray.add(ADDIN_SHMEM_INIT_LOCK)).lock;
        pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_EXCLUSIVE);
        let result = work();
        pg_sys::LWLockRelease(lock);
        result
    }
}

#[cfg(any(feature = "pg17", feature = "pg18"))]
mod source {
    use std::ffi::c_void;

    use super::{NAME, ServerWide, pg_sys};

    pub(crate) fn attach<T: ServerWide>() -> &'static T {
        unsafe extern "C-unwind" fn initialize<T: ServerWide>(memory: *mut c_void) {
            // SAFETY: the segment is page-aligned, large enough and not yet visible to others.
            unsafe { memory.cast::<T>().write(T::new()) }
        }
        let mut found = false;
        // SAFETY: the segment is initialized, and stays mapped for the life of the process.
        unsafe {
            let initialize = Some(initialize::<T> as _);
            &*pg_sys::GetNamedDSMSegment(NAME.as_ptr(), size_of::<T>(), initialize, &mut found)
                .cast()
        }
    }

    /// Dynamic segments need no space set aside.
    #[allow(clippy::extra_unused_type_parameters, reason = "earlier versions use it")]
    pub(crate) fn reserve_if_preloading<T: ServerWide>() {}
}

#[cfg(not(any(feature = "pg17", feature = "pg18")))]
mod source {
    use std::cell::Cell;

    use pgrx::{PgSqlErrorCode, PgTryBuilder};

    use super::{NAME, ServerWide, pg_sys, under_lock};
    use crate::postgres::backend::PerBackend;
    use crate::refusal::Refusal;

    type Hook = Option<unsafe extern "C-unwind" fn()>;

    /// Takes the space from the slack that the server leaves after start-up.
    pub(crate) fn attach<T: ServerWide>() -> &'static T {
        const { assert!(size_of::<T>() < 16 * 1024 && align_of::<T>() <= 128) };
        let find_or_make = || {
            let mut found = false;
            // SAFETY: the memory is aligned to a 128-byte cache line and never freed. The lock
            // keeps others out until it is initialized.
            unsafe {
                let memory =
                    pg_sys::ShmemInitStruct(NAME.as_ptr(), size_of::<T>(), &mut found).cast::<T>();
                if !found {
                    memory.write(T::new());
                }
                &*memory
            }
        };
        let code = PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY;
        let hint = "Add snowflake_id to shared_preload_libraries and restart the server.";
        PgTryBuilder::new(|| under_lock(find_or_make))
            .catch_when(code, |_| {
                Refusal::new(code, "no shared memory is left for snowflake_id", hint).raise()
            })
            .execute()
    }

    /// When preloaded, allocates at start-up, before the lock table can eat the slack.
    pub(crate) fn reserve_if_preloading<T: ServerWide>() {
        static NEXT_STARTUP: PerBackend<Cell<Hook>> = PerBackend(Cell::new(None));
        static NEXT_REQUEST: PerBackend<Cell<Hook>> = PerBackend(Cell::new(None));

        unsafe extern "C-unwind" fn startup<T: ServerWide>() {
            // SAFETY: the earlier hook is called as PostgreSQL would, from a frame with nothing to drop.
            unsafe {
                NEXT_STARTUP.get().inspect(|next| next());
                pg_sys::panic::pgrx_extern_c_guard(attach::<T>);
            }
        }
        unsafe extern "C-unwind" fn request<T>() {
            // SAFETY: as above, and it runs when the server takes requests for space.
            unsafe {
                NEXT_REQUEST.get().inspect(|next| next());
                pg_sys::panic::pgrx_extern_c_guard(|| {
                    pg_sys::RequestAddinShmemSpace(size_of::<T>())
                });
            }
        }
        // SAFETY: the postmaster has one thread, and hooks are meant to be chained in `_PG_init`.
        unsafe {
            if pg_sys::process_shared_preload_libraries_in_progress {
                NEXT_STARTUP.set(pg_sys::shmem_startup_hook);
                pg_sys::shmem_startup_hook = Some(startup::<T>);
                #[cfg(feature = "pg14")]
                request::<T>();
                #[cfg(not(feature = "pg14"))]
                {
                    NEXT_REQUEST.set(pg_sys::shmem_request_hook);
                    pg_sys::shmem_request_hook = Some(request::<T>);
                }
            }
        }
    }
}

pub(crate) use source::{attach, reserve_if_preloading};
