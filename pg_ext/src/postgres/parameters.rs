//! Evaluating a call while a statement is planned for its parameters.

use pgrx::is_a;
use pgrx::pg_sys::{self, Datum, NodeTag, Oid};

use super::call::Call;

/// The body of a planner support function for a strict, stable function from one varlena to another.
///
/// If the argument is known, the call becomes its result. That is only right in a plan that is made
/// for bound parameters, because such a plan runs once.
pub(crate) fn fold(call: &Call) -> Datum {
    // SAFETY: a support function's argument is a node, and each node's tag is checked before it is
    // cast. The call has one argument.
    unsafe {
        let request = call.datum(0).cast_mut_ptr::<pg_sys::Node>();
        if !is_a(request, NodeTag::T_SupportRequestSimplify) {
            return Datum::null();
        }
        let request = &*request.cast::<pg_sys::SupportRequestSimplify>();
        let planning = request.root.as_ref().and_then(|root| root.glob.as_ref());
        let function = &*request.fcall;
        let argument = (*(*function.args).elements).ptr_value.cast();
        if planning.is_none_or(|planning| planning.boundParams.is_null())
            || !is_a(argument, NodeTag::T_Const)
        {
            return Datum::null();
        }
        pg_sys::evaluate_expr(request.fcall.cast(), function.funcresulttype, -1, Oid::INVALID)
            .into()
    }
}
