//! Swapping a column default for another function while `COPY FROM` prepares it, and nowhere else.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, NodeTag, Oid};
use pgrx::{direct_function_call, is_a};

use super::call::{Call, text_datum};

/// The body of a planner support function for a `bigint` function whose arguments, both optional,
/// are a varlena and a `bigint`.
///
/// In `COPY FROM`, a call whose first argument is constant becomes a call to `substitute`. That
/// gets the same arguments, with `default` for a missing first one, whose type is now `internal`.
pub(crate) fn substitute(
    call: &Call,
    (schema, substitute): (&CStr, &CStr),
    default: &str,
) -> Datum {
    // SAFETY: a support function's argument is a node, and each node's tag is checked before it is
    // cast. The new nodes live in the same memory context as the old.
    unsafe {
        let Some(original) = default_of_copy(call.datum(0).cast_mut_ptr()) else {
            return Datum::null();
        };
        let first = match original.args.as_ref().map(|list| (*list.elements).ptr_value) {
            Some(node) => {
                let is_constant = is_a(node.cast(), NodeTag::T_Const);
                let constant = is_constant.then(|| &*node.cast::<pg_sys::Const>());
                constant.filter(|first| !first.constisnull).map(|first| first.constvalue)
            }
            None => Some(text_datum(default)),
        };
        let rest = pg_sys::list_copy_tail(original.args, 1);
        let function = find(schema, substitute, !rest.is_null());
        // Otherwise PostgreSQL would check the right to run the substitute only.
        let may_run =
            may_execute(original.funcid) && function != Oid::INVALID && may_execute(function);
        let Some(first) = first.filter(|_| may_run) else { return Datum::null() };
        let (none, size) = (Oid::INVALID, size_of::<Datum>() as i32);
        let first = pg_sys::makeConst(pg_sys::INTERNALOID, -1, none, size, first, false, true);
        let arguments = pg_sys::lcons(first.cast(), rest);
        let form = pg_sys::CoercionForm::COERCE_EXPLICIT_CALL;
        pg_sys::makeFuncExpr(function, pg_sys::INT8OID, arguments, none, none, form).into()
    }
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

fn find(schema: &CStr, name: &CStr, takes_bigint: bool) -> Oid {
    let by_name = pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32;
    // SAFETY: the keys are those of that cache, and the OID is `pg_proc`'s first column.
    unsafe {
        let types = [pg_sys::INTERNALOID, pg_sys::INT8OID];
        let types = pg_sys::buildoidvector(types.as_ptr(), 1 + i32::from(takes_bigint));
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
