//! Text between the database's encoding and Rust's.

use std::borrow::Cow;
use std::ffi::{CStr, CString};

use pgrx::pg_sys;

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;

pub(super) fn from_database(bytes: &[u8]) -> Cow<'_, str> {
    // SAFETY: it returns its argument, or else a C string in the current memory context.
    let bytes = unsafe {
        match pg_sys::pg_server_to_any(bytes.as_ptr().cast(), bytes.len() as i32, UTF8) {
            same if same.cast_const() == bytes.as_ptr().cast() => bytes,
            converted => CStr::from_ptr(converted).to_bytes(),
        }
    };
    String::from_utf8_lossy(bytes)
}

pub(super) fn to_database(text: &str) -> CString {
    // Rust writes microseconds with a sign that many encodings lack.
    let text = CString::new(text.replace("µs", "us").replace('\0', "")).expect("it has no NUL");
    // SAFETY: it returns a C string, which is copied.
    unsafe {
        CStr::from_ptr(pg_sys::pg_any_to_server(text.as_ptr(), text.count_bytes() as i32, UTF8))
            .into()
    }
}
