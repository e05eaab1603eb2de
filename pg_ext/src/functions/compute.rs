use pgrx::pg_sys::Datum;
use serde_json::{Map, Value};
use snowflake_id_backends::{Error, Id, Layout, Scrambler, UnixTime};

use crate::layouts;
use crate::postgres::call::{Call, jsonb_datum, sql_function, text_datum};
use crate::postgres::clock::to_timestamptz;
use crate::refusal::Result;

type Computed = std::result::Result<i64, Error>;

/// Exports a function from a `bigint` or `timestamptz` and a layout to one of the same.
macro_rules! of_layout {
    ($name:ident, $read:ident, $compute:expr) => {
        sql_function!(
            $name,
            Layout,
            |call| $compute(call.constant()?, call.$read(0)).ok().map(Datum::from),
            |call| {
                let argument = call.$read(0);
                Ok($compute(layout(call, 1)?, argument)?.into())
            }
        );
    };
}

fn layout(call: &mut Call<Layout>, index: usize) -> Result<&Layout> {
    call.cached(&[index], |call| layouts::stored(call.bytes(index)))
}

of_layout!(snowflake_timestamp, bigint, |layout: &Layout, id: i64| -> Computed {
    Ok(to_timestamptz(layout.timestamp(id.try_into()?)?))
});
of_layout!(snowflake_node, bigint, |layout: &Layout, id: i64| -> Computed {
    Ok(layout.node(id.try_into()?)?.cast_signed())
});
of_layout!(snowflake_sequence, bigint, |layout: &Layout, id: i64| -> Computed {
    Ok(layout.sequence(id.try_into()?)?.cast_signed())
});
of_layout!(snowflake_min, timestamptz, |layout: &Layout, at: UnixTime| -> Computed {
    Ok(layout.lower_bound(at))
});
of_layout!(snowflake_max, timestamptz, |layout: &Layout, at: UnixTime| -> Computed {
    Ok(layout.upper_bound(at))
});

sql_function!(snowflake_compose, Layout, |_| None, |call| {
    let (at, node, sequence) = (call.timestamptz(0), call.bigint(1), call.bigint(2));
    Ok(layout(call, 3)?.compose(at, node, sequence)?.as_i64().into())
});

sql_function!(snowflake_decode, Layout, |_| None, |call| {
    let id = Id::try_from(call.bigint(0))?;
    let layout = layout(call, 1)?;
    let mut fields = Map::new();
    fields.insert("timestamp".to_owned(), layout.timestamp(id)?.to_string().into());
    for field in &layout.fields()[1..] {
        fields.insert(field.name().to_owned(), field.value(id).into());
    }
    Ok(jsonb_datum(&Value::Object(fields)))
});

sql_function!(snowflake_to_text, |call| {
    Ok(text_datum(Id::try_from(call.bigint(0))?.to_text().as_str()))
});

sql_function!(snowflake_from_text, |call| {
    Ok(Id::from_text(&String::from_utf8_lossy(call.bytes(0)))?.as_i64().into())
});

fn permute(
    call: &mut Call<Scrambler>,
    direction: fn(&Scrambler, Id) -> std::result::Result<Id, Error>,
) -> Result<Datum> {
    let id = Id::try_from(call.bigint(0))?;
    let scrambler = call.cached(&[1, 2], |call| {
        Ok(Scrambler::new(call.bytes(1), &layouts::stored(call.bytes(2))?)?)
    })?;
    Ok(direction(scrambler, id)?.as_i64().into())
}

sql_function!(snowflake_scramble, Scrambler, |_| None, |call| permute(call, Scrambler::scramble));
sql_function!(snowflake_unscramble, Scrambler, |_| None, |call| permute(
    call,
    Scrambler::unscramble
));
