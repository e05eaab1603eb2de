use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, next};
use snowflake_id_backends::Layout;
use testbed::{Sql, install_plain_sql};

use crate::support::{bare_server, copy, empty_database, node, plain_server};

#[test]
fn a_promoted_standby_leaves_its_primarys_node_even_within_the_lead() -> Result<()> {
    for (option, differs) in [("", true), ("8-9", true), ("7", false)] {
        let (primary, mut client) = plain_server(&["--node", option])?;
        let standby = primary.standby()?;
        let mut early = standby.connect()?;
        assert_eq!(
            early.refusal("SELECT snowflake_next()")?.code(),
            &SqlState::READ_ONLY_SQL_TRANSACTION
        );
        assert_holds(&mut early, "SELECT problem IS NULL FROM snowflake_status");
        client.run("CREATE TABLE t AS SELECT snowflake_advance(snowflake_min(clock_timestamp() + '1.9 s'))::text")?;
        let last: i64 = client
            .value("INSERT INTO t VALUES (snowflake_next()) RETURNING snowflake_advance::bigint")?;
        standby.catch_up_with(&primary)?;
        standby.promote()?;
        let first = next(&mut early)?;
        let nodes = [first, last].map(|id| id >> 12 & 1023);
        assert!(first > last && (nodes[0] != nodes[1]) == differs, "--node '{option}': {nodes:?}");
        assert_eq!(node(&mut client)?, nodes[1]);
    }
    Ok(())
}

#[test]
fn a_restored_dump_and_a_copied_database_get_another_node() -> Result<()> {
    // With two nodes, chance would fail this every other time.
    let (original, mut client) = plain_server(&["--node", "8-9"])?;
    let (target, mut restored) = bare_server()?;
    let options = ["--no-owner", "-d", "postgres"];
    assert_eq!(copy(&original, &[], &target, &options)?, [""; 0]);
    let own = node(&mut client)?;
    assert_eq!(node(&mut restored)?, 17 - own);

    // Into a database that is minting already, and as the same node.
    drop(restored);
    let mut superuser = target.connect_with("dbname=template1")?;
    superuser.run("CREATE DATABASE twin TEMPLATE postgres")?;
    let mut twin = target.connect_with("dbname=twin")?;
    assert_eq!(node(&mut twin)?, own);
    assert_eq!(copy(&original, &["--data-only"], &target, &["-d", "twin"])?, [""; 0]);
    assert_eq!(node(&mut twin)?, 17 - own);
    Ok(())
}

#[test]
fn a_dump_of_the_schema_alone_works() -> Result<()> {
    let (cluster, mut client) = plain_server(&[])?;
    client.run("CREATE TABLE t (id bigint DEFAULT snowflake_next('js53'), at timestamptz GENERATED ALWAYS AS (snowflake_timestamp(id, 'js53')) STORED)")?;
    let mut empty = empty_database(&cluster, "empty")?;
    assert_eq!(copy(&cluster, &["--schema-only"], &cluster, &["-d", "empty"])?, [""; 0]);
    assert_holds(
        &mut empty,
        "INSERT INTO t DEFAULT VALUES RETURNING at > now() - interval '1 s' AND snowflake_node(id, 'js53') BETWEEN 16 AND 23",
    );
    Ok(())
}

#[test]
fn running_the_script_again_changes_the_node_and_ids_still_rise() -> Result<()> {
    let (cluster, mut client) = plain_server(&[])?;
    let mut user = cluster.connect()?;
    let status = "SELECT node || ' ' || node_source FROM snowflake_status WHERE layout = 'twitter'";
    let chosen = node(&mut user)?;
    assert!((512..768).contains(&chosen));
    install_plain_sql(&mut client, &[])?;
    assert_eq!(user.value::<String>(status)?, format!("{chosen} chosen"));

    // Ahead of the clock, a lower node could otherwise mint in the tick of the last ID.
    client.run("SELECT snowflake_advance(snowflake_min(now() + '1 h'))")?;
    let last = next(&mut user)?;
    install_plain_sql(&mut client, &["--node", "datacenter=1,worker=3; js53: 3"])?;
    let first = next(&mut user)?;
    assert!(first > last && first >> 12 & 1023 == 35);
    install_plain_sql(&mut client, &[])?;
    assert_eq!(user.value::<String>(status)?, "35 named");
    let leased = format!("SELECT snowflake_id_state.minting_node('{}')", Layout::JS53.key());
    assert_eq!(user.value::<i64>(&leased)?, 3);

    install_plain_sql(&mut client, &["--node", ""])?;
    assert!((512..768).contains(&node(&mut user)?));
    Ok(())
}

#[test]
fn a_node_that_does_not_fit_a_layout_stops_only_that_layout() -> Result<()> {
    let (_cluster, mut client) = plain_server(&["--node", "35"])?;
    client.run("CREATE TABLE t (a bigint DEFAULT snowflake_next('js53'), b bigint DEFAULT snowflake_next('gone'))")?;
    for call in ["SELECT snowflake_next('js53')", "SELECT snowflake_next_batch(2, 'js53')"] {
        assert_holds(&mut client, "SELECT snowflake_node(snowflake_next('js53', 4), 'js53') = 4");
        assert_refused(&mut client, call, &SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "node 35");
    }
    let problems = "SELECT layout FROM snowflake_status WHERE problem IS NOT NULL ORDER BY 1";
    assert_eq!(client.column::<String>(problems)?, ["gone", "js53"]);
    assert_holds(
        &mut client,
        "SELECT snowflake_node(snowflake_next()) = 35 AND snowflake_next('mastodon') > 0",
    );
    Ok(())
}
