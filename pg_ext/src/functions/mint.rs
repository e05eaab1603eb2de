use std::cell::Cell;

use pgrx::PgSqlErrorCode;
use pgrx::pg_sys::Datum;
use snowflake_id_backends::{Id, Layout};

use crate::STATE_SCHEMA;
use crate::mint::{NodeFrom, Place};
use crate::postgres::backend::PerBackend;
use crate::postgres::call::{Call, Word, id_array, sql_function};
use crate::postgres::copy;
use crate::refusal::{Refusal, Result};

const BATCH_LIMIT: u32 = 10_000_000;
const DEFAULT_LAYOUT: &str = Layout::PRESETS[0].0;

static DEFAULT_TICKET: PerBackend<Cell<usize>> = PerBackend(Cell::new(0));

fn datum(id: Id) -> Datum {
    id.as_i64().into()
}

/// The place for the layout at `index`, whose ticket this call site keeps.
fn place(call: &mut Call<Word>, index: usize, node_from: NodeFrom) -> Result<&'static Place> {
    let place = Place::of(call.bytes(index), node_from)?;
    call.keep_word(place.ticket(), index);
    Ok(place)
}

fn next(place: &Place) -> Result<Datum> {
    place.quick_id().map_or_else(|| place.next_id(), Ok).map(datum)
}

sql_function!(
    snowflake_next,
    (),
    |_| Place::with_ticket(DEFAULT_TICKET.get())?.quick_id().map(datum),
    |_| {
        let known = Place::with_ticket(DEFAULT_TICKET.get()).filter(|place| !place.is_vacant());
        let place =
            known.map_or_else(|| Place::of(DEFAULT_LAYOUT.as_bytes(), NodeFrom::Server), Ok)?;
        DEFAULT_TICKET.set(place.ticket());
        place.next_id().map(datum)
    }
);

/// The second name is the twin that `COPY` calls.
macro_rules! next_in_layout {
    ($($name:ident),*) => {$(
        sql_function!(
            $name,
            Word,
            |call| Place::with_ticket(call.word())?.quick_id().map(datum),
            |call| next(place(call, 0, NodeFrom::Server)?)
        );
    )*};
}
next_in_layout!(snowflake_next_in_layout, snowflake_next_during_copy);

sql_function!(
    snowflake_next_as_node,
    Word,
    |call| Place::with_ticket(call.word())?.quick_id_as(call.bigint(1)).map(datum),
    |call| {
        let (place, node) = (place(call, 0, NodeFrom::Caller)?, call.bigint(1));
        place.quick_id_as(node).map_or_else(|| place.next_id_as(node), Ok).map(datum)
    }
);

sql_function!(snowflake_next_batch, |call| {
    let asked = call.bigint(0);
    let count = u32::try_from(asked).ok().filter(|count| *count <= BATCH_LIMIT);
    let count = count.ok_or_else(|| {
        Refusal::new(
            PgSqlErrorCode::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
            format!("count {asked} is out of range: it must be from 0 to {BATCH_LIMIT}"),
            "Call snowflake_next_batch() several times for more.",
        )
    })?;
    let place = Place::of(call.bytes(1), NodeFrom::Server)?;
    id_array(count, |ids| place.fill(ids))
});

sql_function!(snowflake_next_support, |call| {
    Ok(copy::substitute(call, (STATE_SCHEMA, c"next_during_copy"), DEFAULT_LAYOUT))
});
