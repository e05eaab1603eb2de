use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};
use pgrx::{PgSqlErrorCode, direct_function_call};

use crate::refusal::{Refusal, Result};

/// A sequence used as a register: a WAL-logged number that no rollback undoes. It is read and
/// written with its owner's rights, and `lastval()` is left alone.
///
/// As with `nextval`, using one takes a lock that lasts until the transaction ends, so that it
/// cannot be dropped meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    oid: Oid,
    owner: Oid,
}

impl Sequence {
    pub(crate) fn find(schema: &CStr, name: &CStr) -> Result<Self> {
        // SAFETY: the look-ups only read the names. The row is a `pg_class` row, and is read
        // before it is released.
        let found = unsafe {
            let schema = pg_sys::get_namespace_oid(schema.as_ptr(), true);
            let by_name = pg_sys::SysCacheIdentifier::RELNAMENSP as i32;
            let row = pg_sys::SearchSysCache2(by_name, name.as_ptr().into(), schema.into());
            (!row.is_null()).then(|| {
                let class = &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row);
                let sequence = Self { oid: class.oid, owner: class.relowner };
                pg_sys::ReleaseSysCache(row);
                sequence
            })
        };
        found.ok_or_else(|| {
            Refusal::new(
                PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE,
                format!("sequence {name:?} of extension snowflake_id is missing from {schema:?}"),
                "The extension was dropped, or its objects were renamed.",
            )
        })
    }

    /// Zero if it has never been set.
    pub(crate) fn get(self) -> i64 {
        // SAFETY: it takes a regclass and returns a bigint or null.
        unsafe { self.call(pg_sys::pg_sequence_last_value, &[Some(self.oid.into())]) }.unwrap_or(0)
    }

    pub(crate) fn set(self, value: i64) {
        // SAFETY: it takes a regclass and a bigint, and returns a bigint.
        unsafe { self.call(pg_sys::setval_oid, &[Some(self.oid.into()), Some(value.into())]) };
    }

    /// # Safety
    /// `function` must take `arguments`, return a bigint and run no code of the user's.
    unsafe fn call(
        self,
        function: unsafe fn(FunctionCallInfo) -> Datum,
        arguments: &[Option<Datum>],
    ) -> Option<i64> {
        let (mut user, mut context) = (Oid::INVALID, 0);
        // SAFETY: the caller vouches for the call. After an error, the abort restores the user.
        unsafe {
            pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
            let borrowed = context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32;
            pg_sys::SetUserIdAndSecContext(self.owner, borrowed);
            let result = direct_function_call(function, arguments);
            pg_sys::SetUserIdAndSecContext(user, context);
            result
        }
    }

    /// Runs `work` while no other connection to this database does.
    pub(crate) fn exclusively<T>(self, work: impl FnOnce() -> T) -> T {
        let (class, mode) = (pg_sys::RelationRelationId, pg_sys::ExclusiveLock as i32);
        // SAFETY: any object can be locked. After an error, the abort releases the lock.
        unsafe { pg_sys::LockDatabaseObject(class, self.oid, 0, mode) };
        let result = work();
        // SAFETY: it was locked above.
        unsafe { pg_sys::UnlockDatabaseObject(class, self.oid, 0, mode) };
        result
    }
}
