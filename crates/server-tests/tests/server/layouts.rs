use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, server};
use testbed::Sql;

const FIELDS: &str = "timestamp:39,region:4,sequence:14,host:6";
const EVENTS: &str =
    "timestamp:39,region:4,sequence:14,host:6;epoch=2025-01-01T00:00:00Z;tick=10ms";

#[test]
fn a_name_stands_for_its_definition_and_can_be_dropped_without_harm() -> Result<()> {
    let (_cluster, mut client) = server("snowflake_id.node = 'region=2,host=5'")?;
    client.run(&format!(
        "DO $$ BEGIN
             PERFORM snowflake_create_layout(' Events ', '{FIELDS}', '2025-01-01', '10 ms');
             CREATE TABLE t (id bigint DEFAULT snowflake_next('EVENTS'));
         END $$"
    ))?;
    assert_holds(
        &mut client,
        &format!(
            "SELECT (definition::text, fields, tick, nodes, ids_per_second, epoch, expires_at::date)
                  = ('{EVENTS}', '{FIELDS}', '10 ms', 1024, 1638400, '2025-01-01Z', '2199-03-19')
             FROM snowflake_layouts WHERE name = 'events'"
        ),
    );
    client.run("SELECT snowflake_drop_layout('events'); INSERT INTO t DEFAULT VALUES")?;
    assert_holds(
        &mut client,
        &format!(
            r#"SELECT snowflake_decode(id, '{EVENTS}') @> '{{"region": 2, "host": 5}}' FROM t"#
        ),
    );
    assert_refused(
        &mut client,
        "SELECT snowflake_next('events')",
        &SqlState::UNDEFINED_OBJECT,
        "unknown layout",
    );
    Ok(())
}

#[test]
fn layouts_can_be_compared() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    assert_holds(
        &mut client,
        "SELECT count(*) = count(definition) AND count(*) FILTER (WHERE definition = 'Hutool') = 2
         FROM (SELECT DISTINCT * FROM snowflake_layouts) AS layouts",
    );
    Ok(())
}

#[test]
fn an_epoch_with_no_zone_is_the_same_instant_in_every_session() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German, DMY'")?;
    // Each repeats the first definition, which is allowed; any other would be refused.
    for epoch in [
        "'2025-01-01'",
        "'2025-01-01 00:00:00'",
        "'2025-01-01 09:00:00+09'",
        "'1735689600000'",
        "1735689600000",
        "'2025-01-01Z'",
        "' Jan 1, 2025 '",
        "'2025-01-01 08:00 Asia/Shanghai'",
        "'31.12.2024 16:00 PST'",
        "date '2025-01-01'",
        "timestamp '2025-01-01'",
        "to_timestamp(1735689600)",
    ] {
        let create =
            format!("SELECT snowflake_create_layout('events', '{FIELDS}', {epoch}, '10 ms')::text");
        assert_eq!(client.value::<String>(&create)?, EVENTS);
    }
    assert_eq!(client.value::<String>("SHOW DateStyle")?, "German, DMY");
    Ok(())
}

#[test]
fn a_bad_layout_is_refused_with_its_cause_and_changes_nothing() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let invalid = SqlState::INVALID_PARAMETER_VALUE;
    for (arguments, code, cause) in [
        ("'x', 'timestamp:41,node:12,sequence:12', '2020-01-01'", &invalid, "the most is 64"),
        ("'x', 'timestamp:41,node:10', '2020-01-01'", &invalid, "called sequence"),
        ("'x', repeat('a', 100000), '2020-01-01'", &invalid, "longer than 1024"),
        ("'x', FIELDS, '1288834974'", &invalid, "is it seconds?"),
        ("'x', FIELDS, 1288834974", &invalid, "is it seconds?"),
        ("'x', FIELDS, '01/02/2024'", &invalid, "ambiguous"),
        ("'x', FIELDS, 'last spring'", &invalid, "last spring"),
        ("'x', FIELDS, to_timestamp(1288834974657)", &invalid, "1900 to 8999"),
        ("'x', FIELDS, timestamptz '-infinity'", &invalid, "1900 to 8999"),
        ("'x', FIELDS, '2999-01-01'", &invalid, "in the future"),
        ("'x', FIELDS, '2020-01-01', '0'", &invalid, "1 microsecond to 1 day"),
        ("'x', FIELDS, '2020-01-01', '-1 s'", &invalid, "1 microsecond to 1 day"),
        ("'x', FIELDS, '2020-01-01', '1 month'", &invalid, "1 microsecond to 1 day"),
        ("'x', FIELDS, '2020-01-01', NULL", &SqlState::NULL_VALUE_NOT_ALLOWED, "is null"),
        ("'x''; --', FIELDS, '2020-01-01'", &SqlState::INVALID_NAME, "invalid layout name"),
        ("'twitter', FIELDS, '2020-01-01'", &SqlState::DUPLICATE_OBJECT, "already exists"),
    ] {
        let arguments = arguments.replace("FIELDS", &format!("'{FIELDS}'"));
        assert_refused(
            &mut client,
            &format!("SELECT snowflake_create_layout({arguments})"),
            code,
            cause,
        );
    }
    assert_refused(
        &mut client,
        "SELECT snowflake_drop_layout('twitter')",
        &SqlState::UNDEFINED_OBJECT,
        "no custom layout",
    );
    assert_holds(&mut client, "SELECT bool_and(is_preset) FROM snowflake_layouts");
    let expired =
        "SELECT snowflake_next('timestamp:28,worker:22,sequence:13;epoch=1463673600000;tick=1s')";
    assert_refused(&mut client, expired, &SqlState::DATETIME_FIELD_OVERFLOW, "until 2024-11-20");
    Ok(())
}

#[test]
fn a_layout_that_changes_between_calls_is_read_each_time() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run(
        "CREATE TABLE stored AS SELECT definition, epoch FROM snowflake_layouts;
         CREATE FUNCTION epoch_of(layout snowflake_layout) RETURNS timestamptz LANGUAGE plpgsql
             AS $$ BEGIN RETURN snowflake_timestamp(0, layout); END $$",
    )?;
    assert_holds(
        &mut client,
        "SELECT bool_and(epoch_of(definition) = epoch AND snowflake_timestamp(0, definition) = epoch
                         AND snowflake_timestamp(snowflake_next(definition), definition) - now() BETWEEN '-1 s' AND '1 min')
         FROM stored",
    );
    Ok(())
}

#[test]
fn a_name_bound_as_text_is_read_once_but_never_outlives_its_meaning() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let create = |year| format!("snowflake_create_layout('events', '{FIELDS}', '{year}-01-01')");
    client.run(&format!(
        "SELECT {};
         PREPARE year_of(text) AS SELECT extract(year FROM snowflake_timestamp(id, $1))::int
             FROM generate_series(1::bigint, 1000) AS id;
         CREATE FUNCTION year_of(name text) RETURNS int LANGUAGE plpgsql
             AS $$ BEGIN RETURN extract(year FROM snowflake_timestamp(0, name)); END $$",
        create(2020)
    ))?;
    for _ in 0..8 {
        let plan = client.column::<String>("EXPLAIN VERBOSE EXECUTE year_of('events')")?.concat();
        assert!(plan.contains("epoch=2020"), "{plan}");
    }
    client.run(&format!(
        "DO $$ BEGIN
             ASSERT year_of('events') = 2020;
             PERFORM snowflake_drop_layout('events'), {};
             ASSERT (year_of('events'), year_of('discord')) = (2021, 2015);
         END $$",
        create(2021)
    ))?;
    assert_eq!(client.column::<i32>("EXECUTE year_of('events')")?, [2021; 1000]);
    // An index must not come to depend on a name.
    let index =
        "CREATE TABLE t (id bigint); CREATE INDEX ON t (snowflake_node(id, 'events'::text))";
    assert!(client.refusal(index)?.message().contains("IMMUTABLE"));
    Ok(())
}

#[test]
fn a_bad_name_is_shown_as_typed_in_any_encoding() -> Result<()> {
    let (cluster, mut client) = server("")?;
    for (encoding, name) in [("EUC_JP", "注文"), ("LATIN1", "événements"), ("SQL_ASCII", "é")]
    {
        client.run(&format!(
            "CREATE DATABASE \"{encoding}\" TEMPLATE template0 ENCODING {encoding}"
        ))?;
        let mut client = cluster.connect_with(&format!("dbname={encoding}"))?;
        client.run("CREATE EXTENSION snowflake_id")?;
        for cast in ["", "::text"] {
            let next = format!("SELECT snowflake_next('{name}'{cast})");
            assert_refused(&mut client, &next, &SqlState::UNDEFINED_OBJECT, name);
        }
    }
    Ok(())
}
