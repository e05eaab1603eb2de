use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys;

use super::call::text_datum;

/// Runs a read-only query whose `$1` is `argument`, and returns its first column as text.
///
/// Like a catalog look-up it sees all that is committed and all of this transaction's work. Unlike
/// pgrx's `Spi`, it assigns no transaction ID, and so works on a standby.
pub(crate) fn strings(query: &CStr, argument: &str) -> Vec<String> {
    let (mut types, mut values) = ([pg_sys::TEXTOID], [text_datum(argument)]);
    // SAFETY: the arrays hold one argument each, and rows are copied before `SPI_finish` frees
    // them. After an error, the abort closes the connection and pops the snapshot.
    unsafe {
        pg_sys::PushActiveSnapshot(match pg_sys::IsInParallelMode() {
            true => pg_sys::GetActiveSnapshot(),
            false => pg_sys::GetLatestSnapshot(),
        });
        pg_sys::SPI_connect();
        let (types, values) = (types.as_mut_ptr(), values.as_mut_ptr());
        let status =
            pg_sys::SPI_execute_with_args(query.as_ptr(), 1, types, values, ptr::null(), true, 0);
        assert_eq!(status, pg_sys::SPI_OK_SELECT as i32, "{query:?} failed");
        let table = &*pg_sys::SPI_tuptable;
        let strings = (0..table.numvals as usize)
            .map(|row| pg_sys::SPI_getvalue(*table.vals.add(row), table.tupdesc, 1))
            .filter(|text| !text.is_null())
            .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
            .collect();
        pg_sys::SPI_finish();
        pg_sys::PopActiveSnapshot();
        strings
    }
}
