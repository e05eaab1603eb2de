use crate::layouts;
use crate::mint::{self, Session};
use crate::postgres::call::{jsonb_datum, sql_function, text_datum};

sql_function!(snowflake_layout_status, |call| {
    Ok(jsonb_datum(&mint::status(&layouts::stored(call.bytes(0))?)?))
});

sql_function!(snowflake_advance, |call| {
    Session::of(call.bytes(1))?.advance_past(call.bigint(0).try_into()?)?;
    Ok(pgrx::pg_sys::Datum::null())
});

sql_function!(snowflake_reset, |_| {
    Ok(text_datum(&match mint::reset()? {
        Some(until) => format!("back at the clock; the earlier nodes are retired until {until}"),
        None => "nothing to do: the mark is not ahead of the clock".to_owned(),
    }))
});
