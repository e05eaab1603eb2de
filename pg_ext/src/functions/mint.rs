use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Datum;
use snowflake_id_backends::Id;

use crate::STATE_SCHEMA;
use crate::mint::Session;
use crate::postgres::call::{Call, id_array, sql_function};
use crate::postgres::copy;
use crate::refusal::{Refusal, Result};

const BATCH_LIMIT: u32 = 10_000_000;

type MintCall = Call<&'static Session>;

fn datum(id: Id) -> Datum {
    id.as_i64().into()
}

fn session(call: &mut MintCall, index: usize) -> Result<&'static Session> {
    call.cached(&[index], |call| Session::of(call.bytes(index))).copied()
}

sql_function!(snowflake_next, (), |_| Session::existing_default()?.quick_id().map(datum), |_| {
    Session::of_default_layout()?.next_id().map(datum)
});

sql_function!(
    snowflake_next_in_layout,
    &'static Session,
    |call| call.constant()?.quick_id().map(datum),
    |call| {
        let session = session(call, 0)?;
        session.quick_id().map_or_else(|| session.next_id(), Ok).map(datum)
    }
);

sql_function!(snowflake_next_batch, &'static Session, |_| None, |call| {
    let asked = call.bigint(0);
    let count = u32::try_from(asked).ok().filter(|count| *count <= BATCH_LIMIT);
    let count = count.ok_or_else(|| {
        Refusal::new(
            PgSqlErrorCode::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
            format!("count {asked} is out of range: it must be from 0 to {BATCH_LIMIT}"),
            "Call snowflake_next_batch() several times for more.",
        )
    })?;
    let session = session(call, 1)?;
    id_array(count, |ids| session.fill(ids))
});

sql_function!(snowflake_next_support, |call| {
    copy::substitute(call, (STATE_SCHEMA, c"next_during_copy"), |layout| {
        layout.map_or_else(Session::of_default_layout, Session::of)
    })
});

sql_function!(
    snowflake_next_during_copy,
    (),
    |call| copy::payload::<Session>(call).quick_id().map(datum),
    |call| copy::payload::<Session>(call).next_id().map(datum)
);
