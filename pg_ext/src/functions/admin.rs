use serde_json::json;
use server_state::Nodes;
use snowflake_id_backends::Layout;

use crate::mint::{self, NodeFrom, Place};
use crate::postgres::call::{Call, sql_function, text_datum};
use crate::postgres::jsonb;
use crate::refusal::Result;
use crate::{layouts, settings};

fn status(call: &Call, node_from: NodeFrom) -> Result<pgrx::pg_sys::Datum> {
    let layout = layouts::resolve(&call.text(0));
    Ok(jsonb::parsed(&mint::status(layout, node_from)?))
}

sql_function!(snowflake_layout_status, |call| status(call, NodeFrom::Server));
sql_function!(snowflake_given_node_status, |call| status(call, NodeFrom::Caller));

sql_function!(snowflake_this_server, |_| {
    let nodes = settings::node_text().and_then(|text| settings::nodes(&text, &Layout::default()));
    let named_node = match &nodes {
        Ok(Nodes::Set(range)) if range.start() == range.end() => range.start().cast_signed(),
        _ => -1,
    };
    Ok(jsonb::parsed(&json!({ "identity": mint::identity()?.0.0, "named_node": named_node })))
});

sql_function!(snowflake_advance, |call| {
    Place::of(call.bytes(1), NodeFrom::Server)?.advance_past(call.bigint(0).try_into()?)?;
    Ok(pgrx::pg_sys::Datum::null())
});

sql_function!(snowflake_reset, |_| {
    Ok(text_datum(&match mint::reset()? {
        Some(until) => format!("back at the clock; the earlier nodes are retired until {until}"),
        None => "nothing to do: the mark is not ahead of the clock".to_owned(),
    }))
});
