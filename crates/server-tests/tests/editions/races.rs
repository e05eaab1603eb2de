//! Each test stops one call between two of its steps, by locking a sequence that it is about to use.

use std::thread;

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use testbed::{Cluster, Sql, eventually};

use crate::support::plain_server;

const BLOCKED: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";

/// A connection whose open transaction keeps everyone else from the default layout's counter.
fn hold_the_counter(cluster: &Cluster) -> Result<Client> {
    let mut holder = cluster.connect()?;
    let counter: String =
        holder.value("SELECT snowflake_id_state.catalog() #>> '{layouts,twitter,counter}'")?;
    holder.run(&format!("BEGIN; ALTER SEQUENCE {counter} OWNED BY NONE"))?;
    Ok(holder)
}

#[test]
fn a_call_that_the_base_overtakes_does_not_use_the_old_one() -> Result<()> {
    let (cluster, mut watcher) = plain_server(&[])?;
    // Within the lead, where only the base shows that a position is stale, and then far beyond it.
    for ahead in ["1.9 s", "1 h"] {
        let mut slow = cluster.connect()?;
        slow.run("SELECT snowflake_next()")?;
        let mut holder = hold_the_counter(&cluster)?;
        holder.run(&format!(
            "SELECT snowflake_advance(snowflake_min(clock_timestamp() + '{ahead}'))"
        ))?;
        let call = thread::spawn(move || slow.value::<i64>("SELECT snowflake_next()"));
        eventually("it has read the base", || Ok(watcher.value::<i64>(BLOCKED)? == 1))?;
        let batch: Vec<i64> = holder.value("SELECT snowflake_next_batch(100)")?;
        holder.run("COMMIT")?;
        assert!(call.join().unwrap()? > batch[99], "{ahead} ahead");
    }
    Ok(())
}

#[test]
fn two_batches_that_start_together_do_not_overlap() -> Result<()> {
    let (cluster, mut watcher) = plain_server(&[])?;
    // So that the clock, which moves on between the two, does not keep them apart.
    watcher.run("SELECT snowflake_advance(snowflake_min(clock_timestamp() + '1.9 s'))")?;
    let mut holder = hold_the_counter(&cluster)?;
    let calls = [cluster.connect()?, cluster.connect()?].map(|mut client| {
        thread::spawn(move || client.value::<Vec<i64>>("SELECT snowflake_next_batch(1000)"))
    });
    eventually("both wait", || Ok(watcher.value::<i64>(BLOCKED)? == 2))?;
    holder.run("COMMIT")?;
    let [first, second] = calls.map(|call| call.join().unwrap().unwrap());
    assert!(first.iter().all(|id| second.binary_search(id).is_err()));
    Ok(())
}

#[test]
fn a_change_of_node_that_is_cut_short_does_not_go_back_to_the_old_one() -> Result<()> {
    let (mut cluster, mut client) = plain_server(&["--node", "8-9"])?;
    let nodes = "SELECT snowflake_node(snowflake_next(definition), definition) FROM snowflake_layouts WHERE nodes > 1";
    let before: Vec<i64> = client.column(nodes)?;
    cluster.stop()?;
    cluster.start()?;
    let mut holder = hold_the_counter(&cluster)?;
    client = cluster.connect()?;
    let cut_short = client.refusal("SET lock_timeout = 1; SELECT snowflake_next('js53')")?;
    assert_eq!(cut_short.code(), &SqlState::LOCK_NOT_AVAILABLE);
    holder.run("COMMIT")?;
    let after: Vec<i64> = client.column(nodes)?;
    assert!(before.iter().zip(&after).all(|(old, new)| old != new), "{before:?}, then {after:?}");
    Ok(())
}

#[test]
fn an_open_transaction_and_a_cancelled_call_hold_nobody_up() -> Result<()> {
    let (cluster, mut watcher) = plain_server(&[])?;
    let mut open = cluster.connect()?;
    open.run("BEGIN; SELECT snowflake_next(), snowflake_next_batch(10), snowflake_advance(1)")?;
    let turns =
        "SELECT count(*) FROM pg_locks WHERE relation = 'snowflake_id_state.turn'::regclass";
    assert_eq!(watcher.value::<i64>(turns)?, 0);
    open.run("COMMIT")?;

    let holder = hold_the_counter(&cluster)?;
    let call = thread::spawn(move || (open.run("BEGIN; SELECT snowflake_next_batch(10)"), open));
    eventually("it has its turn", || {
        Ok(watcher.value::<i64>(BLOCKED)? == 1 && watcher.value::<i64>(turns)? == 1)
    })?;
    watcher.run(
        "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'",
    )?;
    let (outcome, _still_open) = call.join().unwrap();
    assert!(outcome.is_err());
    drop(holder);
    watcher.run("SET lock_timeout = '1 min'; SELECT snowflake_next_batch(10)")
}
