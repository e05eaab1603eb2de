//! `jsonb` results.

use std::ffi::CString;
use std::mem::MaybeUninit;

use pgrx::pg_sys::{self, Datum, JsonbPair, JsonbValue, jbvType};

/// A layout has no more fields than this.
const MOST_PAIRS: usize = 8;

unsafe extern "C-unwind" {
    // Declared again, so that one `sigsetjmp` guards all the calls for an object.
    fn int64_to_numeric(value: i64) -> pg_sys::Numeric;
    fn JsonbValueToJsonb(value: *mut JsonbValue) -> *mut pg_sys::Jsonb;
}

pub(crate) enum Scalar<'a> {
    Ascii(&'a str),
    Number(i64),
}

/// Prints `value` and has PostgreSQL parse it.
pub(crate) fn parsed(value: &serde_json::Value) -> Datum {
    let json: CString = super::encoding::to_database(&value.to_string());
    // SAFETY: `jsonb_in` takes one cstring and copies it.
    let datum = unsafe {
        pgrx::direct_function_call_as_datum(pg_sys::jsonb_in, &[Some(json.as_ptr().into())])
    };
    datum.expect("jsonb_in never returns null")
}

/// The order in which `jsonb` keeps an object's keys.
pub(crate) fn key_order(key: &str) -> (usize, &str) {
    (key.len(), key)
}

/// An object of a few pairs, whose keys are ASCII, distinct and in [`key_order`].
pub(crate) fn object<'a>(pairs: impl Iterator<Item = (&'a str, Scalar<'a>)>) -> Datum {
    let build = || {
        let (mut built, mut count) = ([MaybeUninit::<JsonbPair>::uninit(); MOST_PAIRS], 0);
        for (place, (key, scalar)) in built.iter_mut().zip(pairs) {
            place.write(JsonbPair { key: string(key), value: value(&scalar), order: 0 });
            count += 1;
        }
        let mut object = JsonbValue { type_: jbvType::jbvObject, ..Default::default() };
        (object.val.object.nPairs, object.val.object.pairs) = (count, built.as_mut_ptr().cast());
        // SAFETY: the first `count` pairs are written, and it copies all that they point to.
        unsafe { JsonbValueToJsonb(&raw mut object) }
    };
    // SAFETY: running out of memory jumps over `build`, which has nothing to drop.
    unsafe { pg_sys::ffi::pg_guard_ffi_boundary(build) }.into()
}

fn value(scalar: &Scalar) -> JsonbValue {
    match scalar {
        Scalar::Ascii(text) => string(text),
        Scalar::Number(number) => {
            let mut value = JsonbValue { type_: jbvType::jbvNumeric, ..Default::default() };
            // SAFETY: it takes any number.
            value.val.numeric = unsafe { int64_to_numeric(*number) };
            value
        }
    }
}

fn string(text: &str) -> JsonbValue {
    let mut value = JsonbValue { type_: jbvType::jbvString, ..Default::default() };
    (value.val.string.len, value.val.string.val) = (text.len() as i32, text.as_ptr() as _);
    value
}
