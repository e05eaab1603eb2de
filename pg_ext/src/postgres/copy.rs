//! Swapping a column default for another function while `COPY FROM` prepares it, and nowhere else.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, Datum, NodeTag, Oid};
use pgrx::{FromDatum, direct_function_call, is_a};

use super::call::{Call, text_datum};
use crate::refusal::Result;

/// The body of a planner support function for a `bigint` function of one varlena or of nothing.
///
/// In `COPY FROM`, a call with a constant argument becomes a call to `substitute`, whose one
/// `internal` argument is the [`payload`] made from that constant.
pub(crate) fn substitute<T: 'static>(
    call: &Call,
    (schema, substitute): (&CStr, &CStr),
    make_payload: impl FnOnce(Option<&[u8]>) -> Result<&'static T>,
) -> Result<Datum> {
    // SAFETY: a support function's argument is a node, and each node's tag is checked before it is
    // cast. The new nodes live in the same memory context as the old.
    unsafe {
        let Some(original) = default_of_copy(call.datum(0).cast_mut_ptr()) else {
            return Ok(Datum::null());
        };
        let argument = match original.args.as_ref().map(|list| (*list.elements).ptr_value) {
            Some(node) if is_a(node.cast(), NodeTag::T_Const) => {
                Some(&*node.cast::<pg_sys::Const>())
            }
            Some(_) => return Ok(Datum::null()),
            None => None,
        };
        let function = find(schema, substitute);
        // Otherwise PostgreSQL would check the right to run the substitute only.
        let may_run =
            may_execute(original.funcid) && function != Oid::INVALID && may_execute(function);
        if !may_run || argument.is_some_and(|constant| constant.constisnull) {
            return Ok(Datum::null());
        }
        let bytes = argument.and_then(|constant| <&[u8]>::from_datum(constant.constvalue, false));
        let payload = ptr::from_ref(make_payload(bytes)?).into();
        let none = Oid::INVALID;
        let constant = pg_sys::makeConst(
            pg_sys::INTERNALOID,
            -1,
            none,
            size_of::<Datum>() as i32,
            payload,
            false,
            true,
        );
        let arguments = pg_sys::lappend(ptr::null_mut(), constant.cast());
        let form = pg_sys::CoercionForm::COERCE_EXPLICIT_CALL;
        Ok(pg_sys::makeFuncExpr(function, pg_sys::INT8OID, arguments, none, none, form).into())
    }
}

/// The payload in a substitute's argument. `T` must be the type that [`substitute`] was given.
#[inline]
pub(crate) fn payload<T>(call: &Call) -> &'static T {
    // SAFETY: SQL cannot supply an `internal`, so the argument is the reference that was stored.
    unsafe { &*call.datum(0).cast_mut_ptr() }
}

/// `BeginCopyFrom` plans each default outside any query, in a memory context called "COPY".
/// `ALTER TABLE ADD COLUMN` also plans outside a query, and must go on seeing a volatile function.
unsafe fn default_of_copy<'a>(request: *mut pg_sys::Node) -> Option<&'a pg_sys::FuncExpr> {
    // SAFETY: the caller passes a live node; every memory context has a name.
    unsafe {
        let request = is_a(request, NodeTag::T_SupportRequestSimplify)
            .then(|| &*request.cast::<pg_sys::SupportRequestSimplify>())?;
        let is_in_query = request.root.as_ref().is_some_and(|root| !root.parse.is_null());
        let is_in_copy = CStr::from_ptr((*pg_sys::CurrentMemoryContext).name) == c"COPY";
        request.fcall.as_ref().filter(|_| is_in_copy && !is_in_query)
    }
}

fn find(schema: &CStr, name: &CStr) -> Oid {
    let by_name = pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32;
    // SAFETY: the keys are those of that cache, and the OID is `pg_proc`'s first column.
    unsafe {
        let types = pg_sys::buildoidvector(&pg_sys::INTERNALOID, 1);
        let schema = pg_sys::get_namespace_oid(schema.as_ptr(), true);
        pg_sys::GetSysCacheOid(
            by_name,
            1,
            name.as_ptr().into(),
            types.into(),
            schema.into(),
            Datum::null(),
        )
    }
}

fn may_execute(function: Oid) -> bool {
    let arguments = [Some(function.into()), Some(text_datum("EXECUTE"))];
    // SAFETY: it takes an OID and a text, and returns a boolean or null.
    unsafe { direct_function_call(pg_sys::has_function_privilege_id, &arguments) }.unwrap_or(false)
}
