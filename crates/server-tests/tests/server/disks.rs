use std::thread;

use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, next, server};
use testbed::{Cluster, Sql, eventually};

const IS_FLUSHING: &str = "SELECT count(*) = 1 FROM pg_locks, snowflake_status
                           WHERE locktype = 'object' AND mode = 'ExclusiveLock' AND mark > '2040-01-01 00:00:01.5'";

fn server_with_disk() -> Result<Cluster> {
    let (mut cluster, _) = server("synchronous_commit = off\nwal_writer_delay = 10s")?;
    cluster.stop()?;
    cluster.slow_disk()?;
    cluster.start()?;
    next(&mut cluster.connect()?)?;
    Ok(cluster)
}

#[test]
fn a_flush_that_outlasts_a_grant_still_yields_ids_and_can_be_cancelled() -> Result<()> {
    let mut cluster = server_with_disk()?;
    cluster.slow_disk()?.set(1100)?;
    let mut client = cluster.connect()?;
    client.run("SELECT pg_sleep(1); SET statement_timeout = '100ms'")?;
    assert_eq!(client.refusal("SELECT snowflake_next()")?.code(), &SqlState::QUERY_CANCELED);
    client.run(
        "SET statement_timeout = '1min'; CREATE TABLE t (id bigint DEFAULT snowflake_next())",
    )?;
    client.run("INSERT INTO t SELECT FROM generate_series(1, 10000)")?;
    assert_holds(&mut client, "SELECT snowflake_timestamp(max(id)) <= clock_timestamp() FROM t");
    Ok(())
}

#[test]
fn while_one_connection_renews_old_and_new_ones_go_on() -> Result<()> {
    let mut cluster = server_with_disk()?;
    // Under a frozen clock, the grant outlasts a flush that does not end.
    cluster.stop()?;
    cluster.fake_clock()?.set("2040-01-01 00:00:00")?;
    cluster.start()?;
    // The postmaster flushes its lock file just after it lets the first connection in.
    let lock_file = cluster.data().join("postmaster.pid");
    eventually("it has", || Ok(std::fs::read_to_string(&lock_file)?.contains("ready")))?;
    let (mut renewer, mut old) = (cluster.connect()?, cluster.connect()?);
    next(&mut renewer)?;
    next(&mut old)?;
    cluster.slow_disk()?.set(90_000)?;
    cluster.set_clock("2040-01-01 00:00:00.7")?;
    let renewing = thread::spawn(move || next(&mut renewer));
    eventually("it flushes", || old.value(IS_FLUSHING))?;
    cluster.set_clock("2040-01-01 00:00:00.8")?;
    assert!(next(&mut old)? < next(&mut cluster.connect()?)?);
    assert_holds(&mut old, IS_FLUSHING);
    cluster.crash()?;
    assert!(renewing.join().unwrap().is_err());
    Ok(())
}
