//! Sequences and tables as storage that is WAL-logged and dumped, but that no rollback undoes.
//!
//! They are read and written in their pages, not through SQL. So no privilege is needed,
//! `lastval()` is left alone, and a lock lasts only as long as its [`Relation`] does.

use std::ffi::CStr;
use std::{ptr, thread};

use pgrx::pg_sys::{self, Datum, Oid};

const READING: i32 = pg_sys::AccessShareLock as i32;
const WRITING: i32 = pg_sys::RowExclusiveLock as i32;

/// `FormData_pg_sequence_data`, which pgrx leaves out.
#[repr(C)]
struct SequenceRow {
    last_value: i64,
    unlogged_values: i64,
    is_called: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// As `Write`, but give up rather than wait for a lock.
    WriteIfFree,
}

pub(crate) struct Relation(pg_sys::Relation, i32);

impl Relation {
    /// Opens those of `names` that exist, or gives up. It never waits for one while it holds
    /// another, so it cannot deadlock with a script that alters them in some other order.
    pub(crate) fn open_all<const N: usize>(
        schema: &CStr,
        names: [&CStr; N],
        access: Access,
    ) -> Option<[Option<Self>; N]> {
        let mode = if access == Access::Read { READING } else { WRITING };
        // SAFETY: the look-ups only read the names, any OID can be locked, and each lock is either
        // released here or handed to a `Relation`.
        unsafe {
            loop {
                let schema = pg_sys::get_namespace_oid(schema.as_ptr(), true);
                let mut busy = None;
                let opened = names.map(|name| {
                    let oid = pg_sys::get_relname_relid(name.as_ptr(), schema);
                    if oid == Oid::INVALID {
                        return None;
                    }
                    if !pg_sys::ConditionalLockRelationOid(oid, mode) {
                        busy = Some(oid);
                        return None;
                    }
                    let relation = pg_sys::try_relation_open(oid, pg_sys::NoLock as i32);
                    if relation.is_null() {
                        pg_sys::UnlockRelationOid(oid, mode);
                    }
                    (!relation.is_null()).then(|| Self(relation, mode))
                });
                let Some(busy) = busy else { return Some(opened) };
                drop(opened);
                if access == Access::WriteIfFree {
                    return None;
                }
                pg_sys::LockRelationOid(busy, mode);
                pg_sys::UnlockRelationOid(busy, mode);
            }
        }
    }

    fn is(&self, kind: u8) -> bool {
        // SAFETY: the relation is open.
        unsafe { (*(*self.0).rd_rel).relkind as u8 == kind }
    }

    /// Calls `work` with this sequence's buffer, locked.
    fn with_buffer<T>(&self, lock: u32, work: impl FnOnce(pg_sys::Buffer) -> T) -> T {
        assert!(self.is(pg_sys::RELKIND_SEQUENCE), "a sequence of the extension was replaced");
        // SAFETY: a sequence has one page. After an error, the abort releases the buffer.
        unsafe {
            let buffer = pg_sys::ReadBuffer(self.0, 0);
            pg_sys::LockBuffer(buffer, lock as i32);
            let result = work(buffer);
            pg_sys::UnlockReleaseBuffer(buffer);
            result
        }
    }

    /// A sequence's value, or zero if it has never been set.
    pub(crate) fn value(&self) -> i64 {
        self.with_buffer(pg_sys::BUFFER_LOCK_SHARE, |buffer| {
            // SAFETY: the buffer is locked, and is a sequence's.
            let row = unsafe { &*sequence_row(pg_sys::BufferGetPage(buffer)) };
            if row.is_called { row.last_value } else { 0 }
        })
    }

    /// Sets a sequence, and makes all that this transaction has logged durable.
    pub(crate) fn set_durably(&self, value: i64) {
        // SAFETY: the buffer is locked, and the change is made to the copy that generic WAL logs
        // and applies. The image is whole because `nextval` logs pages that differ from its own.
        self.with_buffer(pg_sys::BUFFER_LOCK_EXCLUSIVE, |buffer| unsafe {
            let change = pg_sys::GenericXLogStart(self.0);
            let whole = pg_sys::GENERIC_XLOG_FULL_IMAGE as i32;
            let row = &mut *sequence_row(pg_sys::GenericXLogRegisterBuffer(change, buffer, whole));
            (row.last_value, row.unlogged_values, row.is_called) = (value, 0, true);
            pg_sys::GenericXLogFinish(change);
        });
        // SAFETY: `XactLastRecEnd` is the end of a record that this backend inserted, or zero.
        unsafe { pg_sys::XLogFlush(pg_sys::XactLastRecEnd) }
    }

    fn columns(&self, types: &[Oid]) -> pg_sys::TupleDesc {
        // SAFETY: the relation is open, and only columns that it has are looked at.
        unsafe {
            let columns = (*self.0).rd_att;
            let is_as_made = self.is(pg_sys::RELKIND_RELATION)
                && (*columns).natts as usize == types.len()
                && (1..).zip(types).all(|(at, oid)| pg_sys::SPI_gettypeid(columns, at) == *oid);
            assert!(is_as_made, "a table of the extension was altered");
            columns
        }
    }

    /// Calls `read` with each row of a table that has no null, whatever this snapshot may see.
    pub(crate) fn for_each_row<const N: usize>(
        &self,
        types: [Oid; N],
        mut read: impl FnMut([Datum; N]),
    ) {
        let columns = self.columns(&types);
        let (mut values, mut nulls) = ([Datum::null(); N], [false; N]);
        // SAFETY: the arrays have a place for each column, and a row lasts until the next is read.
        unsafe {
            let (latest, no_keys) = (&raw mut pg_sys::SnapshotSelfData, ptr::null_mut());
            let scan = pg_sys::systable_beginscan(self.0, Oid::INVALID, false, latest, 0, no_keys);
            while let Some(row) = pg_sys::systable_getnext(scan).as_mut() {
                pg_sys::heap_deform_tuple(row, columns, values.as_mut_ptr(), nulls.as_mut_ptr());
                if !nulls.contains(&true) {
                    read(values);
                }
            }
            pg_sys::systable_endscan(scan);
        }
    }

    /// Adds a row to a heap table with no index. It is frozen, so it counts at once and for good.
    pub(crate) fn append<const N: usize>(&self, types: [Oid; N], mut values: [Datum; N]) {
        let (columns, mut nulls) = (self.columns(&types), [false; N]);
        // SAFETY: the caller gives a value of each type, and the table has those columns.
        unsafe {
            let row = pg_sys::heap_form_tuple(columns, values.as_mut_ptr(), nulls.as_mut_ptr());
            let (command, frozen) = (pg_sys::GetCurrentCommandId(true), pg_sys::HEAP_INSERT_FROZEN);
            pg_sys::heap_insert(self.0, row, command, frozen as i32, ptr::null_mut());
        }
    }

    /// Runs `work` while no other connection to this database does. `None` if one is, unless `waits`.
    pub(crate) fn exclusively<T>(&self, waits: bool, work: impl FnOnce() -> T) -> Option<T> {
        let mode = pg_sys::ExclusiveLock as i32;
        // SAFETY: any object can be locked. After an error, the abort releases the lock.
        unsafe {
            let object = pg_sys::LOCKTAG {
                locktag_field1: pg_sys::MyDatabaseId.to_u32(),
                locktag_field2: pg_sys::RelationRelationId.to_u32(),
                locktag_field3: (*self.0).rd_id.to_u32(),
                locktag_field4: 0,
                locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
                locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
            };
            let outcome = pg_sys::LockAcquire(&object, mode, false, !waits);
            (outcome != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL).then(|| {
                let result = work();
                pg_sys::LockRelease(&object, mode, false);
                result
            })
        }
    }
}

impl Drop for Relation {
    fn drop(&mut self) {
        // After an error, the abort does this.
        if !thread::panicking() {
            // SAFETY: it was opened and locked in this mode, by this statement.
            unsafe { pg_sys::relation_close(self.0, self.1) }
        }
    }
}

/// # Safety
/// `page` must be a sequence's.
unsafe fn sequence_row(page: pg_sys::Page) -> *mut SequenceRow {
    // SAFETY: such a page holds one row, which has no nulls.
    unsafe {
        // pgrx lacks `PageGetItem` for some versions.
        let item = (&raw const (*page.cast::<pg_sys::PageHeaderData>()).pd_linp)
            .cast::<pg_sys::ItemIdData>();
        let header = page.add((*item).lp_off() as usize);
        header.add((*header.cast::<pg_sys::HeapTupleHeaderData>()).t_hoff.into()).cast()
    }
}
