use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgRelation, PgSqlErrorCode, direct_function_call};

use crate::refusal::{Refusal, Result};

/// A sequence used as a register: a WAL-logged number that no rollback undoes.
///
/// As with `nextval`, using one takes a lock that lasts until the transaction ends, so that it
/// cannot be dropped meanwhile. `lastval()` is left alone.
#[derive(Clone, Copy)]
pub(crate) struct Sequence(Oid);

impl Sequence {
    pub(crate) fn find(schema: &CStr, name: &CStr) -> Result<Self> {
        // SAFETY: both only read their names.
        let oid = unsafe {
            pg_sys::get_relname_relid(
                name.as_ptr(),
                pg_sys::get_namespace_oid(schema.as_ptr(), true),
            )
        };
        if oid == Oid::INVALID {
            return Err(Refusal::new(
                PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE,
                format!("sequence {name:?} of extension snowflake_id is missing from {schema:?}"),
                "The extension was dropped, or its objects were renamed.",
            ));
        }
        Ok(Self(oid))
    }

    /// Zero if it has never been set. PostgreSQL 18 also gives zero to a role that may not read it.
    pub(crate) fn get(self) -> i64 {
        // SAFETY: it takes a regclass and returns a bigint or null.
        let value =
            unsafe { direct_function_call(pg_sys::pg_sequence_last_value, &[Some(self.0.into())]) };
        value.unwrap_or(0)
    }

    pub(crate) fn set(self, value: i64) {
        let arguments = [Some(self.0.into()), Some(value.into())];
        // SAFETY: it takes a regclass and a bigint.
        unsafe { direct_function_call::<i64>(pg_sys::setval_oid, &arguments) };
    }

    /// Runs `work` as the sequence's owner, while no other connection to this database does.
    /// After an error, the abort restores the user and releases the lock.
    pub(crate) fn exclusively<T>(self, work: impl FnOnce() -> T) -> T {
        let (class, mode) = (pg_sys::RelationRelationId, pg_sys::ExclusiveLock as i32);
        let (mut user, mut context) = (Oid::INVALID, 0);
        // SAFETY: the relation is opened under a lock. `work` runs no code of the user's.
        unsafe {
            let relation = PgRelation::with_lock(self.0, pg_sys::AccessShareLock as i32);
            let owner = (*relation.rd_rel).relowner;
            drop(relation);
            pg_sys::LockDatabaseObject(class, self.0, 0, mode);
            pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
            pg_sys::SetUserIdAndSecContext(
                owner,
                context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32,
            );
            let result = work();
            pg_sys::SetUserIdAndSecContext(user, context);
            pg_sys::UnlockDatabaseObject(class, self.0, 0, mode);
            result
        }
    }
}
