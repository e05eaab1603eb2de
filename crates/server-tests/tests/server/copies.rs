//! With no settings, a copy never has its original's node.

use std::thread;

use anyhow::Result;
use server_tests::{assert_holds, server};
use testbed::{Cluster, Copy, Sql};

const TABLE: &str = "CREATE TABLE t (id bigint DEFAULT snowflake_next())";
const NODE: &str = "SELECT snowflake_node(snowflake_next())";

fn node(cluster: &Cluster) -> Result<i64> {
    cluster.connect()?.value(NODE)
}

/// Has every server insert `rows` at once.
fn assert_share_no_id(clusters: &[&Cluster], rows: usize) -> Result<()> {
    let insert = &format!(
        "WITH new AS (INSERT INTO t SELECT FROM generate_series(1, {rows}) RETURNING id)
         SELECT array_agg(id) FROM new"
    );
    let ids: Result<Vec<Vec<i64>>> = thread::scope(|scope| {
        let spawn = |cluster: &&Cluster| {
            let client = cluster.connect();
            scope.spawn(move || client?.value(insert))
        };
        let writers: Vec<_> = clusters.iter().map(spawn).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    let mut ids = ids?.concat();
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), rows * clusters.len());
    Ok(())
}

#[test]
fn a_server_and_each_kind_of_copy_insert_a_million_rows_at_once_and_share_no_id() -> Result<()> {
    let (mut original, mut client) = server("fsync = off")?;
    client.run(&TABLE.replace("TABLE", "UNLOGGED TABLE"))?;
    let own = node(&original)?;
    for kind in Copy::ALL {
        original.connect()?.run("TRUNCATE t")?;
        let copy = kind.of(&mut original)?;
        assert_share_no_id(&[&original, &copy], 1_000_000)?;
        let chosen = node(&copy)?;
        assert!(chosen != own && (512..768).contains(&chosen), "{kind:?}");
    }
    // Copying its folder restarted it.
    assert_eq!(node(&original)?, own);
    original.crash()?;
    original.start()?;
    assert_eq!(node(&original)?, own);
    let status =
        format!("SELECT (node, node_source) = ({own}, 'chosen'::text) FROM snowflake_status");
    assert_holds(&mut original.connect()?, &status);
    Ok(())
}

#[test]
fn a_copy_made_before_the_first_id_has_the_other_of_two_nodes_in_every_layout() -> Result<()> {
    let (mut original, _) =
        server("snowflake_id.node = '2-3; js53: 4-5; discord: 6-7; snowid: 8-9'")?;
    let nodes = "SELECT snowflake_node(snowflake_next(layout), layout)
                 FROM unnest('{twitter,js53,discord,snowid}'::snowflake_layout[]) AS layout";
    let copies = [Copy::BaseBackup.of(&mut original)?, Copy::RestoredDump.of(&mut original)?];
    let own = original.connect()?.column::<i64>(nodes)?;
    let [backup, mut restored] = copies;
    let copy_of_copy = Copy::BaseBackup.of(&mut restored)?;
    assert_eq!(copy_of_copy.connect()?.column::<i64>(nodes)?, own);
    for copy in [backup, restored] {
        let others: Vec<_> = own.iter().map(|node| node ^ 1).collect();
        assert_eq!(copy.connect()?.column::<i64>(nodes)?, others);
    }
    Ok(())
}

#[test]
fn one_range_keeps_servers_apart_through_three_failovers() -> Result<()> {
    let (first, mut client) = server("snowflake_id.node = '8-11'\nfsync = off")?;
    client.run(TABLE)?;
    let (mut nodes, mut servers) = (vec![node(&first)?], vec![first]);
    for failover in 0..3 {
        let promoted = Copy::PromotedStandby.of(&mut servers[failover])?;
        nodes.push(node(&promoted)?);
        servers.push(promoted);
    }
    // Every old primary is still taking writes.
    assert_share_no_id(&servers.iter().collect::<Vec<_>>(), 250_000)?;
    nodes.sort_unstable();
    assert_eq!(nodes, [8, 9, 10, 11]);
    Ok(())
}

#[test]
fn a_copy_keeps_a_single_named_node_and_says_so() -> Result<()> {
    let (mut original, mut client) = server("snowflake_id.node = 7")?;
    let copy = Copy::BaseBackup.of(&mut original)?;
    let (mut copied, news) = (copy.connect()?, "another server that is also node 7");
    let says = "SELECT node_source = 'named' AND problem IS NULL AND warning";
    assert_holds(&mut copied, &format!("{says} LIKE '%{news}%' FROM snowflake_status"));
    assert_eq!([node(&original)?, node(&copy)?, node(&copy)?], [7; 3]);
    assert_eq!([original.log()?, copy.log()?].map(|log| log.matches(news).count()), [0, 1]);
    assert_holds(&mut client, &format!("{says} IS NULL FROM snowflake_status"));
    copy.configure("snowflake_id.node = 8")?;
    copy.reload()?;
    assert_holds(&mut copied, &format!("{says} IS NULL FROM snowflake_status"));
    Ok(())
}

#[test]
fn fresh_servers_choose_their_nodes_independently() -> Result<()> {
    // With 16,384 nodes to choose from, all three agree once in 268 million runs.
    let wide = "SELECT snowflake_node(snowflake_next('sonyflake'), 'sonyflake')";
    let node = |(_cluster, mut client): (Cluster, postgres::Client)| client.value::<i64>(wide);
    let nodes = [node(server("")?)?, node(server("")?)?, node(server("")?)?];
    assert!(nodes.iter().any(|node| *node != nodes[0]));
    Ok(())
}
