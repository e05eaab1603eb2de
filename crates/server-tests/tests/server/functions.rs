use anyhow::Result;
use postgres::error::SqlState;
use postgres::types::Type;
use server_tests::{assert_holds, assert_refused, server};
use snowflake_id_backends::{Id, Layout, Scrambler};
use testbed::Sql;

#[test]
fn the_functions_agree_with_published_ids_and_with_each_other() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    for claim in [
        "snowflake_timestamp(1541815603606036480) = '2022-06-28 16:07:40.105Z'",
        "snowflake_node(1541815603606036480) = 378",
        "snowflake_sequence(175928847299117063, 'discord') = 7",
        "snowflake_node(282536111597682687, 'sonyflake') = 65535",
        r#"snowflake_decode(175928847299117063, 'discord')
           = '{"timestamp": "2016-04-30T11:18:25.796Z", "worker": 1, "process": 0, "sequence": 7}'"#,
        r#"snowflake_decode(1234567 + (1 << 21), 'timestamp:41,zz:1,a_longer_name:2,b:3,sequence:4,aa:5,c:5,z:1;epoch=2020-01-01')
           = '{"timestamp": "2020-01-01T00:00:00.001Z", "zz": 1, "a_longer_name": 0, "b": 5, "sequence": 10,
               "aa": 26, "c": 3, "z": 1}'"#,
        "snowflake_compose('2022-06-28 16:07:40.1059Z', 378, 0) = 1541815603606036480",
        "snowflake_max(now()) + 1 = snowflake_min(now() + '1 ms')",
        "snowflake_min(now()) = snowflake_compose(now(), 0, 0)",
        "(snowflake_min('-infinity'), snowflake_max('1999-01-01')) = (0, -1)",
        "(snowflake_min('infinity'), snowflake_max('2200-01-01')) = (9223372036854775807, 9223372036854775807)",
        "snowflake_min('infinity', 'js53') = 2 ^ 53",
        "(snowflake_to_text(32), snowflake_from_text(' 000000000001o ')) = ('0000000000010', 32)",
        "snowflake_timestamp(1) = '2010-11-04 01:42:54.657Z' AND snowflake_timestamp(NULL) IS NULL",
    ] {
        assert_holds(&mut client, &format!("SELECT {claim}"));
    }
    Ok(())
}

#[test]
fn bad_arguments_name_the_field_and_its_range() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let (range, invalid) =
        (SqlState::NUMERIC_VALUE_OUT_OF_RANGE, SqlState::INVALID_PARAMETER_VALUE);
    for (call, code, cause) in [
        ("compose(now(), 1024, 0)", &range, "node 1024 is out of range: it must be from 0 to 1023"),
        ("compose(now(), -1, 0)", &range, "node -1"),
        (
            "compose(now(), 0, 4096)",
            &range,
            "sequence 4096 is out of range: it must be from 0 to 4095",
        ),
        ("compose('2001-01-01', 0, 0)", &SqlState::DATETIME_FIELD_OVERFLOW, "from 2010-11-04"),
        ("compose('infinity', 0, 0)", &SqlState::DATETIME_FIELD_OVERFLOW, "until 2080-07-10"),
        ("timestamp(n) FROM generate_series(5, -1, -1) AS n", &range, "ID -1"),
        ("node(9007199254740992, 'js53')", &range, "from 0 to 9007199254740991"),
        ("to_text(-1)", &range, "ID -1"),
        ("from_text('')", &invalid, "13 characters"),
        ("from_text('8000000000000')", &invalid, "above the largest ID"),
        ("scramble(1, 'short')", &invalid, "16, 24 or 32 bytes"),
    ] {
        assert_refused(&mut client, &format!("SELECT snowflake_{call}"), code, cause);
    }
    Ok(())
}

#[test]
fn scrambling_gives_the_librarys_values_under_changing_keys() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let (keys, id) = ([&[1_u8; 16][..], &[2; 32], &[1; 16]], "123456789012345".parse::<Id>()?);
    let rows = client.query(
        "SELECT shown, snowflake_unscramble(shown, key, $3)
         FROM unnest($2::bytea[]) AS key, snowflake_scramble($1, key, $3) AS shown",
        &[&id, &&keys[..], &Layout::JS53],
    )?;
    assert_eq!(rows.len(), 3);
    for (key, row) in keys.iter().zip(rows) {
        assert_eq!(
            (row.get(0), row.get(1)),
            (Scrambler::new(key, &Layout::JS53)?.scramble(id)?, id)
        );
    }
    Ok(())
}

#[test]
fn bound_parameters_need_no_casts() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    for text_type in [Type::TEXT, Type::VARCHAR, Type::UNKNOWN] {
        let query = "SELECT snowflake_sequence($1, $2), cardinality(snowflake_next_batch($1, $2))";
        let row = client.query_typed_one(query, &[(&7_i32, Type::INT4), (&"js53", text_type)])?;
        assert_eq!((row.get(0), row.get(1)), (7_i64, 7_i32));
    }
    Ok(())
}

#[test]
fn decoders_run_in_parallel_workers_and_assign_no_transaction_id() -> Result<()> {
    let (_cluster, mut client) = server(
        "snowflake_id.node = 3\nparallel_setup_cost = 0\nparallel_tuple_cost = 0
         min_parallel_table_scan_size = 0\nparallel_leader_participation = off",
    )?;
    client.run(
        "SELECT snowflake_create_layout('mine', 'timestamp:41,node:10,sequence:12', '2020-01-01')",
    )?;
    client.run("CREATE TABLE t AS SELECT snowflake_next('mine') AS id, 'mine' AS name FROM generate_series(1, 1000)")?;
    let query = "SELECT count(*) FROM t WHERE snowflake_node(id, 'mine') = 3 AND snowflake_node(id, name) = 3";
    assert!(client.column::<String>(&format!("EXPLAIN {query}"))?.concat().contains("Gather"));
    client.run("BEGIN; SELECT * FROM snowflake_status")?;
    assert_eq!(client.value::<i64>(query)?, 1000);
    assert_holds(&mut client, "SELECT pg_current_xact_id_if_assigned() IS NULL");
    Ok(())
}
