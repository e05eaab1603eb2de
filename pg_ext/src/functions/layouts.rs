use std::time::Duration;

use pgrx::pg_sys::Datum;
use serde_json::{Value, json};
use snowflake_id_backends::{Layout, UnixTime};

use crate::layouts;
use crate::postgres::call::{jsonb_datum, sql_function, text_datum};
use crate::postgres::clock::{interval_text, to_timestamptz};
use crate::refusal::Result;

fn datum(layout: Layout) -> Datum {
    text_datum(&layout.to_string())
}

fn resolved(typed: &[u8]) -> Result<Datum> {
    layouts::resolve(&String::from_utf8_lossy(typed)).map(datum)
}

sql_function!(snowflake_layout_in, |call| resolved(call.cstring(0)));
sql_function!(snowflake_layout_receive, |call| resolved(call.message(0)));
sql_function!(snowflake_layout_from_text, |call| resolved(call.bytes(0)));

sql_function!(snowflake_layout_define, |call| {
    let fields = String::from_utf8_lossy(call.bytes(0));
    // Out of range either way, and so refused with the valid range.
    let tick = Duration::from_micros(call.interval(2).try_into().unwrap_or(0));
    Ok(datum(Layout::from_fields(&fields, call.timestamptz(1), tick)?))
});

sql_function!(snowflake_layout_describe, |call| {
    let layout = layouts::stored(call.bytes(0))?;
    Ok(jsonb_datum(&json!({
        "fields": layout.fields_text(),
        "epoch": layout.epoch().to_string(),
        "tick": interval_text(layout.tick()),
        "expires_at": layout.expiry().to_string(),
        "nodes": layout.node_count(),
        "ids_per_second": layout.ids_per_second(),
    })))
});

sql_function!(snowflake_layout_presets, |_| {
    let names: Value = Layout::PRESETS.iter().map(|(name, _)| *name).collect();
    Ok(jsonb_datum(&names))
});

sql_function!(snowflake_layout_epoch, |call| {
    let epoch = UnixTime::parse_as("epoch", &String::from_utf8_lossy(call.bytes(0)))?;
    Ok(to_timestamptz(epoch).into())
});
