//! A node for each layout, a node for each call, and a change of node.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::thread;

use anyhow::{Result, ensure};
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, next, server};
use testbed::{Sql, eventually};

const STATUS: &str = "SELECT concat_ws(' ', layout, node, node_source, problem, warning)
                      FROM snowflake_status ORDER BY layout COLLATE \"C\"";

#[test]
fn each_layout_that_a_default_uses_has_its_node_and_its_row() -> Result<()> {
    let (cluster, mut client) = server("snowflake_id.node = 35")?;
    client.run(
        "SELECT snowflake_create_layout('events', 'timestamp:41,region:2,sequence:12,host:2', '2025-01-01');
         CREATE DOMAIN post AS bigint DEFAULT snowflake_next('mastodon');
         CREATE TABLE t (a bigint DEFAULT snowflake_next('js53'), b post,
                         c text DEFAULT snowflake_to_text(snowflake_next(layout => 'events'::text)),
                         d bigint DEFAULT snowflake_next('instagram', 5))",
    )?;
    let insert = "INSERT INTO t DEFAULT VALUES";
    assert_refused(&mut client, insert, &SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "from 0 to 31");
    assert_eq!(
        client.column::<String>(STATUS)?,
        [
            "events node 35 is out of range: it must be from 0 to 15",
            "instagram given",
            "js53 node 35 is out of range: it must be from 0 to 31",
            "mastodon 0 chosen",
            "twitter 35 named",
        ]
    );

    cluster.configure("snowflake_id.node = '35; js53: 3; events: region=1,host=2'")?;
    cluster.reload()?;
    client.run(insert)?;
    assert_holds(
        &mut client,
        "SELECT (snowflake_node(a, 'js53'), snowflake_node(snowflake_from_text(c), 'events'),
                 snowflake_node(d, 'instagram')) = (3, 6, 5) FROM t",
    );
    assert_holds(&mut client, "SELECT count(*) = 5 AND count(problem) = 0 FROM snowflake_status");

    cluster.configure("snowflake_id.node = 'evnets: 1'")?;
    cluster.reload()?;
    assert_holds(&mut client, "SELECT bool_and(warning LIKE '%evnets%') FROM snowflake_status");
    Ok(())
}

#[test]
fn a_caller_can_give_each_row_a_node() -> Result<()> {
    let (_cluster, mut client) = server("snowflake_id.node = 3")?;
    for layout in ["instagram", "sonyflake"] {
        assert_holds(
            &mut client,
            &format!(
                "SELECT bool_and(snowflake_node(given, '{layout}') = n % 7)
                        AND count(DISTINCT given) = 5000 AND NOT array_agg(given) && array_agg(own)
                 FROM (SELECT n, snowflake_next('{layout}', n % 7) AS given, snowflake_next('{layout}') AS own
                       FROM generate_series(1, 5000) AS n) AS minted"
            ),
        );
    }
    for (node, cause) in [(32, "from 0 to 31"), (-1, "node -1")] {
        let call = format!("SELECT snowflake_next('js53', n) FROM unnest(ARRAY[1, {node}]) AS n");
        assert_refused(&mut client, &call, &SqlState::NUMERIC_VALUE_OUT_OF_RANGE, cause);
    }
    Ok(())
}

#[test]
fn no_id_falls_when_the_node_changes_under_load() -> Result<()> {
    // Ticks so long that a change always comes in the middle of one.
    const NEXT: &str =
        "snowflake_next('timestamp:36,node:4,sequence:22;epoch=2020-01-01;tick=100ms')";
    let (cluster, mut client) = server("snowflake_id.node = 9")?;
    let (highest, is_over) = (AtomicI64::new(0), AtomicBool::new(false));
    let load = |count: u32| -> Result<()> {
        let mut writer = cluster.connect()?;
        let mint = format!("SELECT array_agg({NEXT}) FROM generate_series(1, {count})");
        while !is_over.load(SeqCst) {
            let (before, ids) = (highest.load(SeqCst), writer.value::<Vec<i64>>(&mint)?);
            ensure!(ids[0] > before && ids.is_sorted(), "{} after {before}", ids[0]);
            highest.fetch_max(ids[ids.len() - 1], SeqCst);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let writers = [1, 1, 20_000].map(|count| scope.spawn(move || load(count)));
        let changed = (5..9).rev().try_for_each(|node| {
            cluster.configure(&format!("snowflake_id.node = {node}"))?;
            cluster.reload()?;
            let has_changed = || highest.load(SeqCst) >> 22 & 15 == node;
            eventually("the node has changed", || Ok(has_changed() || writers[0].is_finished()))
        });
        is_over.store(true, SeqCst);
        writers.into_iter().try_for_each(|writer| writer.join().unwrap()).and(changed)
    })?;
    assert_eq!(next(&mut client)? >> 12 & 1023, 5);
    Ok(())
}
