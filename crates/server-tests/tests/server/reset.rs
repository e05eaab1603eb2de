use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, database, next, server, server_with_clock};
use testbed::{Sql, eventually};

const REFUSED: &SqlState = &SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
const RESET: &str = "SELECT snowflake_reset()";

fn node_of(client: &mut Client) -> Result<i64> {
    client.value("SELECT snowflake_node(snowflake_next())")
}

#[track_caller]
fn assert_at_the_clock_on_node(client: &mut Client, node: i64) {
    let query = format!(
        "SELECT snowflake_node(id) = {node} AND snowflake_timestamp(id) <= clock_timestamp() + '2 s'
         FROM snowflake_next() AS id"
    );
    assert_holds(client, &query);
}

#[test]
fn one_call_takes_every_database_back_to_the_clock_under_a_new_node() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("")?;
    let mut other = database(&cluster, "other")?;
    cluster.set_clock("+365d")?;
    let future = next(&mut other)?;
    cluster.set_clock("+0")?;
    assert!(next(&mut client)? > future);
    assert!(cluster.log()?.contains("snowflake_id: the clock is"));
    assert_holds(
        &mut client,
        "SELECT clock_gap > '364 days' AND lead > '364 days' FROM snowflake_status",
    );

    client.run("BEGIN")?;
    assert!(client.value::<String>(RESET)?.contains("retired until"));
    client.run("ROLLBACK")?;
    let node = node_of(&mut client)?;
    assert_ne!(node, client.value::<i64>(&format!("SELECT snowflake_node({future})"))?);
    assert_at_the_clock_on_node(&mut client, node);

    // The other database hears of it only after the crash.
    cluster.crash()?;
    cluster.start()?;
    assert_at_the_clock_on_node(&mut cluster.connect_with("dbname=other")?, node);
    assert_at_the_clock_on_node(&mut cluster.connect()?, node);
    Ok(())
}

#[test]
fn a_named_node_is_retired_exactly_and_on_standbys_too() -> Result<()> {
    let (cluster, mut client) = server_with_clock("snowflake_id.node = 1")?;
    let standby = cluster.standby()?;
    client.run("SELECT snowflake_advance(snowflake_min(now() + '365 days'))")?;
    let future = next(&mut client)?;
    assert_refused(&mut client, RESET, REFUSED, "node 1 may have minted IDs up to");
    client.run("ALTER SYSTEM SET snowflake_id.node = 64")?;
    client.run(RESET)?;
    assert_at_the_clock_on_node(&mut client, 64);
    let given = "SELECT snowflake_next('twitter', 1)";
    assert_refused(&mut client, given, REFUSED, "retired node 1 until");

    standby.catch_up_with(&cluster)?;
    standby.promote()?;
    let mut promoted = standby.connect()?;
    assert_refused(&mut promoted, "SELECT snowflake_next()", REFUSED, "retired node 1 until");
    assert_holds(&mut promoted, "SELECT problem LIKE '%retired node 1 %' FROM snowflake_status");
    standby.set_clock("+365d")?;
    assert_refused(&mut promoted, "SELECT snowflake_next()", REFUSED, "retired node 1 until");
    standby.set_clock("+367d")?;
    assert!(next(&mut promoted)? > future);
    cluster.set_clock("+367d")?;
    assert!(client.value::<i64>(given)? > future);
    Ok(())
}

#[test]
fn with_nothing_to_do_nothing_changes() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let node = node_of(&mut client)?;
    client.run("ALTER SYSTEM SET snowflake_id.node = 5")?;
    client.run("ALTER SYSTEM SET work_mem = '5MB'")?;
    assert!(client.value::<String>(RESET)?.contains("nothing to do"));
    assert_holds(&mut client, "SELECT current_setting('work_mem') = '4MB'");
    assert_at_the_clock_on_node(&mut client, node);
    Ok(())
}

#[test]
fn future_ids_whose_node_cannot_change_rule_out_a_reset() -> Result<()> {
    for mint in ["SELECT snowflake_next('mastodon')", "SELECT snowflake_next('twitter', 600)"] {
        let (cluster, mut client) = server("")?;
        client.run("SELECT snowflake_advance(snowflake_min(now() + '1 year'))")?;
        database(&cluster, "other")?.run(mint)?;
        assert_refused(&mut client, RESET, REFUSED, "those would be repeated");
    }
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
fn a_reset_under_load_refuses_no_call_and_gives_the_new_node_no_future_id() -> Result<()> {
    let (cluster, mut client) = server("snowflake_id.node = 0")?;
    database(&cluster, "other")?;
    client.run("SELECT snowflake_advance(snowflake_min(now() + '1 year'))")?;
    let is_reset = AtomicBool::new(false);
    let load = |options: &str| -> Result<Vec<i64>> {
        let (mut writer, mut ids) = (cluster.connect_with(options)?, Vec::new());
        let mut calls_after_reset = 0..200;
        while !is_reset.load(SeqCst) || calls_after_reset.next().is_some() {
            ids.extend(
                writer.column::<i64>("SELECT snowflake_next() FROM generate_series(1, 50)")?,
            );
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
