//! Databases share their server's cursors, but not each other's troubles.

use std::fs;

use anyhow::Result;
use server_tests::{assert_holds, database, next, server_with_clock};
use testbed::{Cluster, Sql};

const IS_ON_TIME: &str = "SELECT snowflake_timestamp(snowflake_next()) < clock_timestamp() + '2 s'";

#[test]
fn after_a_restart_one_database_starts_above_the_ids_of_another() -> Result<()> {
    let (mut cluster, _) = server_with_clock("")?;
    type End = fn(&mut Cluster) -> Result<()>;
    for (other, end, clock) in [("b", Cluster::stop as End, "+0"), ("c", Cluster::crash, "-1h")] {
        database(&cluster, other)?;
        let burst = "SELECT (snowflake_next_batch(300000, 'js53'))[300000]";
        let highest: i64 = cluster.connect()?.value(burst)?;
        end(&mut cluster)?;
        cluster.set_clock(clock)?;
        cluster.start()?;
        let mut other = cluster.connect_with(&format!("dbname={other}"))?;
        assert!(other.value::<i64>("SELECT snowflake_next('js53')")? > highest);
    }
    Ok(())
}

#[test]
fn a_database_restored_with_a_mark_ten_years_ahead_takes_no_other_there() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("snowflake_id.node = 7")?;
    next(&mut client)?;
    let mut restored = database(&cluster, "restored")?;
    // As a dump does it.
    restored.run(
        "SELECT setval('snowflake_id_state.mark', (extract(epoch FROM now() + '3650 days') * 1e6)::bigint)",
    )?;
    assert_holds(
        &mut restored,
        "SELECT snowflake_timestamp(snowflake_next()) > now() + '3649 days'",
    );
    assert_holds(&mut client, IS_ON_TIME);
    assert_holds(&mut client, "SELECT clock_gap = '0' FROM snowflake_status");
    let before = next(&mut restored)?;
    cluster.crash()?;
    cluster.start()?;
    let highest = next(&mut cluster.connect_with("dbname=restored")?)?;
    assert!(highest > before);
    let mut client = cluster.connect()?;
    assert_holds(&mut client, IS_ON_TIME);

    // They have one node, so the others must step over those IDs when their time comes.
    let at: String = client.value(&format!(
        "SELECT to_char(snowflake_timestamp({before}) - interval '0.1 s', 'YYYY-MM-DD HH24:MI:SS.MS')"
    ))?;
    cluster.set_clock(&at)?;
    assert!(next(&mut client)? > highest);
    Ok(())
}

#[test]
fn a_damaged_state_file_is_reported_and_a_later_one_is_refused() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("")?;
    let (before, file) = (next(&mut client)?, cluster.data().join("snowflake_id.state"));
    cluster.stop()?;
    fs::write(&file, fs::read_to_string(&file)?.replace('0', "9"))?;
    cluster.set_clock("-1h")?;
    cluster.start()?;
    assert!(next(&mut cluster.connect()?)? > before);
    assert!(cluster.log()?.contains("damaged lines of snowflake_id.state"));

    cluster.stop()?;
    let later = "snowflake-id-server 3 whatever comes next\n";
    fs::write(&file, later)?;
    cluster.start()?;
    let error = cluster.connect()?.refusal("SELECT snowflake_next()")?;
    assert!(error.message().contains("from a later release"), "{error}");
    assert_eq!(fs::read_to_string(&file)?, later);
    Ok(())
}
