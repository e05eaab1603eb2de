//! Bursts, and batched `COPY`.

use std::io::Write;

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use server_tests::{assert_holds, server};
use testbed::Sql;

fn copy_rows(client: &mut Client, table: &str) -> Result<()> {
    let mut writer = client.copy_in(&format!("COPY {table} (n) FROM STDIN"))?;
    (0..5000).try_for_each(|n| writeln!(writer, "{n}"))?;
    Ok(writer.finish().map(drop)?)
}

#[test]
fn after_a_burst_and_a_pause_in_one_statement_ids_tell_the_true_time() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run(
        "DO $$ DECLARE resumed timestamptz; BEGIN FOR round IN 1..5 LOOP
             PERFORM count(snowflake_next()) FROM generate_series(1, 1000 * round);
             BEGIN PERFORM 1 / (round % 2); EXCEPTION WHEN division_by_zero THEN END;
             PERFORM pg_sleep(0.1);
             resumed := clock_timestamp();
             ASSERT snowflake_timestamp(snowflake_next()) > resumed - interval '50 ms';
         END LOOP; END $$",
    )
}

#[test]
fn a_timeout_still_ends_a_burst_and_the_connection_goes_on() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run("SET statement_timeout = '100ms'")?;
    let endless =
        "SELECT count(snowflake_next()) FROM (SELECT generate_series(1, 2000000000)) AS n";
    assert_eq!(client.refusal(endless)?.code(), &SqlState::QUERY_CANCELED);
    client.run("RESET statement_timeout")?;
    assert_holds(
        &mut client,
        "SELECT snowflake_timestamp(snowflake_next()) > now() - interval '1 ms'",
    );
    Ok(())
}

#[test]
fn copy_inserts_in_batches_and_every_row_gets_its_own_id() -> Result<()> {
    let (_cluster, mut client) = server("autovacuum = off")?;
    let mut wal_bytes = Vec::new();
    // The last default is volatile in a way that COPY cannot see through.
    for default in [
        "snowflake_next()",
        "snowflake_next('js53')",
        "snowflake_next('js53', 3)",
        "(snowflake_next_batch(1))[1]",
    ] {
        client.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (n int, id bigint DEFAULT {default})"
        ))?;
        let position = "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint";
        let before: i64 = client.value(position)?;
        copy_rows(&mut client, "t")?;
        wal_bytes.push(client.value::<i64>(position)? - before);
        let ids = client.column::<i64>("SELECT id FROM t ORDER BY n")?;
        assert!(ids.len() == 5000 && ids.is_sorted_by(|a, b| a < b));
        assert_eq!(ids[0] < 1 << 53, default.contains("js53"));
    }
    assert!(wal_bytes[..3].iter().all(|bytes| *bytes < wal_bytes[3] * 2 / 3), "{wal_bytes:?}");
    Ok(())
}

#[test]
fn copy_mints_once_for_a_sql_function_that_reads_its_argument_twice() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run(
        "CREATE FUNCTION twice(id bigint) RETURNS bigint[] LANGUAGE sql IMMUTABLE RETURN ARRAY[id, id];
         CREATE TABLE t (n int, pair bigint[] DEFAULT twice(snowflake_next()))",
    )?;
    copy_rows(&mut client, "t")?;
    assert_holds(
        &mut client,
        "SELECT bool_and(pair[1] = pair[2]) AND count(DISTINCT pair) = 5000 FROM t",
    );
    Ok(())
}

#[test]
fn the_function_stays_volatile_for_everything_else_that_copy_runs() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run(
        "CREATE TABLE t (n int);
         CREATE TABLE widened AS SELECT generate_series(1, 100);
         CREATE FUNCTION widen() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             ALTER TABLE widened ADD id bigint DEFAULT snowflake_next();
             RETURN NULL;
         END $$;
         CREATE TRIGGER widen BEFORE INSERT ON t EXECUTE FUNCTION widen()",
    )?;
    copy_rows(&mut client, "t")?;
    assert_holds(&mut client, "SELECT count(DISTINCT id) = 100 FROM widened");

    let mut sorted = String::new();
    let query = "COPY (SELECT DISTINCT (SELECT snowflake_next() WHERE id > 0), snowflake_next() FROM widened) TO STDOUT";
    std::io::Read::read_to_string(&mut client.copy_out(query)?, &mut sorted)?;
    assert_eq!(sorted.lines().count(), 100);
    assert!(client.run("SELECT snowflake_id_state.next_during_copy('1')").is_err());
    Ok(())
}

#[test]
fn copy_is_no_way_around_a_revoked_function() -> Result<()> {
    let (cluster, mut admin) = server("")?;
    admin.run(
        "CREATE ROLE app LOGIN;
         CREATE TABLE t (n int, id bigint DEFAULT snowflake_next());
         GRANT INSERT ON t TO app",
    )?;
    copy_rows(&mut cluster.connect_with("user=app")?, "t")?;
    admin.run("REVOKE ALL ON FUNCTION snowflake_next() FROM PUBLIC")?;
    let error = copy_rows(&mut cluster.connect_with("user=app")?, "t").unwrap_err();
    assert!(format!("{error:#}").contains("permission denied for function snowflake_next"));
    Ok(())
}
