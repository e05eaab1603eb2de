use std::fmt::Write;

use pgrx::pg_sys::Datum;
use snowflake_id_backends::{Error, Field, Id, Layout, Scrambler, UnixTime};

use crate::layouts;
use crate::postgres::call::{Call, sql_function, text_datum};
use crate::postgres::clock::to_timestamptz;
use crate::postgres::jsonb::{self, Scalar};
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

/// A layout, and the name of each field with the field itself, unless it is the timestamp.
type Decoder = (Layout, Vec<(String, Option<Field>)>);

fn decoder(call: &Call<Decoder>) -> Result<Decoder> {
    let layout = layouts::stored(call.bytes(1))?;
    let named =
        |(index, field): (usize, &Field)| (field.name().to_owned(), (index > 0).then_some(*field));
    let mut fields: Vec<_> = layout.fields().iter().enumerate().map(named).collect();
    fields.sort_by(|(a, _), (b, _)| jsonb::key_order(a).cmp(&jsonb::key_order(b)));
    Ok((layout, fields))
}

sql_function!(snowflake_decode, Decoder, |_| None, |call| {
    let id = Id::try_from(call.bigint(0))?;
    let (layout, fields) = call.cached(&[1], decoder)?;
    let mut time = String::with_capacity(32);
    let _ = write!(time, "{}", layout.timestamp(id)?);
    let value = |field: Field| Scalar::Number(field.value(id).cast_signed());
    Ok(jsonb::object(
        fields.iter().map(|(name, field)| (&**name, field.map_or(Scalar::Ascii(&time), value))),
    ))
});

sql_function!(snowflake_to_text, |call| {
    Ok(text_datum(Id::try_from(call.bigint(0))?.to_text().as_str()))
});

sql_function!(snowflake_from_text, |call| { Ok(Id::from_text(&call.text(0))?.as_i64().into()) });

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
