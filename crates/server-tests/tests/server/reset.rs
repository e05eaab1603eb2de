use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, database, next, server, server_with_clock};
use testbed::{Sql, eventually};

const REFUSED: &SqlState = &SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
const RESET: &str = "SELECT snowflake_reset()";

#[track_caller]
fn assert_at_the_clock_on_node(client: &mut Client, node: u32) {
    let query = format!(
        "SELECT snowflake_node(id) = {node} AND snowflake_timestamp(id) <= clock_timestamp() + '2 s'
         FROM snowflake_next() AS id"
    );
    assert_holds(client, &query);
}

#[test]
fn a_year_forward_is_reported_and_left_under_a_new_node() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("")?;
    let mut other = database(&cluster, "other")?;
    assert!(client.value::<String>(RESET)?.contains("nothing to do"));
    cluster.set_clock("+365d")?;
    let future = next(&mut other)?;
    cluster.set_clock("+0")?;
    assert!(next(&mut client)? > future);
    assert!(cluster.log()?.contains("snowflake_id: the clock is"));
    assert_holds(
        &mut client,
        "SELECT clock_gap > '364 days' AND lead > '364 days' FROM snowflake_status",
    );

    assert_refused(&mut client, RESET, REFUSED, "node 0 may have minted IDs up to");
    client.run("ALTER SYSTEM SET snowflake_id.node = 5")?;
    assert!(client.value::<String>(RESET)?.contains("retired until"));
    cluster.reload()?;
    assert_at_the_clock_on_node(&mut client, 5);
    assert_at_the_clock_on_node(&mut other, 5);

    cluster.crash()?;
    cluster.start()?;
    assert_at_the_clock_on_node(&mut cluster.connect_with("dbname=other")?, 5);
    let mut client = cluster.connect()?;
    assert_at_the_clock_on_node(&mut client, 5);

    // The old node stays shut until its IDs are in the past.
    client.run("ALTER SYSTEM RESET snowflake_id.node")?;
    cluster.reload()?;
    assert_refused(&mut client, "SELECT snowflake_next()", REFUSED, "retired node 0 until");
    cluster.set_clock("+365d")?;
    assert_refused(&mut client, "SELECT snowflake_next()", REFUSED, "retired node 0 until");
    cluster.set_clock("+367d")?;
    assert!(next(&mut client)? > future);
    Ok(())
}

#[test]
fn a_node_that_has_minted_future_ids_cannot_be_the_new_one() -> Result<()> {
    let (mut cluster, mut client) = server("")?;
    client.run("SELECT snowflake_advance(snowflake_min(now() + '1 year'))")?;
    client.run("ALTER SYSTEM SET snowflake_id.node = 5")?;
    cluster.reload()?;
    next(&mut client)?;
    cluster.crash()?;
    cluster.start()?;
    let mut client = cluster.connect()?;
    assert_holds(&mut client, "SELECT clock_gap > '364 days' FROM snowflake_status");
    assert_refused(&mut client, RESET, REFUSED, "node 5 may have minted");
    client.run("ALTER SYSTEM SET snowflake_id.node = 'datacenter=0,worker=6'")?;
    client.run(RESET)?;
    assert_at_the_clock_on_node(&mut client, 6);
    Ok(())
}

#[test]
fn a_reset_under_load_gives_the_new_node_no_future_id() -> Result<()> {
    let (cluster, mut client) = server("")?;
    database(&cluster, "other")?;
    client.run("SELECT snowflake_advance(snowflake_min(now() + '1 year'))")?;
    let is_reset = AtomicBool::new(false);
    let load = |options: &str| -> Result<Vec<i64>> {
        let (mut writer, mut ids) = (cluster.connect_with(options)?, Vec::new());
        let mut calls_after_reset = 0..200;
        while !is_reset.load(SeqCst) || calls_after_reset.next().is_some() {
            match writer.column::<i64>("SELECT snowflake_next() FROM generate_series(1, 50)") {
                Ok(minted) => ids.extend(minted),
                Err(error) => assert!(format!("{error:#}").contains("retired node 0"), "{error:#}"),
            }
        }
        Ok(ids)
    };
    let ids = thread::scope(|scope| -> Result<Vec<Vec<i64>>> {
        let writers = ["", "dbname=other"].map(|options| scope.spawn(move || load(options)));
        let are_busy = "SELECT count(*) = 2 FROM pg_stat_activity WHERE query LIKE '%1, 50)'";
        let reset = eventually("both mint", || client.value(are_busy))
            .and_then(|()| client.run("ALTER SYSTEM SET snowflake_id.node = 5"))
            .and_then(|()| client.run(RESET));
        is_reset.store(true, SeqCst);
        reset.and(writers.into_iter().map(|writer| writer.join().unwrap()).collect())
    })?;
    let row = client.query_one(
        "SELECT count(*) = count(DISTINCT id), count(*) FILTER (WHERE snowflake_node(id) = 5) > 0,
                bool_and(snowflake_node(id) = 0 OR snowflake_timestamp(id) < now() + '2 s')
         FROM unnest($1::bigint[]) AS id",
        &[&ids.concat()],
    )?;
    assert_eq!((row.get(0), row.get(1), row.get(2)), (true, true, true));
    Ok(())
}

#[test]
fn advance_reaches_open_transactions_and_outlives_a_rollback_and_a_crash() -> Result<()> {
    let (mut cluster, mut client) = server("")?;
    let mut other = cluster.connect()?;
    other.run("BEGIN; SELECT snowflake_next()")?;
    let foreign: i64 = client.value("SELECT snowflake_max(now() + '1 hour')")?;
    client.run(&format!("BEGIN; SELECT snowflake_advance({foreign}); ROLLBACK"))?;
    assert!(next(&mut other)? > foreign);
    let further: i64 = client.value("SELECT snowflake_max(now() + '2 hours')")?;
    client.run(&format!("SELECT snowflake_advance({further}), snowflake_advance(1)"))?;
    cluster.crash()?;
    cluster.start()?;
    let mut client = cluster.connect()?;
    assert!(next(&mut client)? > further);
    let last = "SELECT snowflake_advance(9223372036854775807)";
    assert_refused(
        &mut client,
        last,
        &SqlState::DATETIME_FIELD_OVERFLOW,
        "outside the layout's life",
    );
    assert!(next(&mut client)? > further);
    Ok(())
}
