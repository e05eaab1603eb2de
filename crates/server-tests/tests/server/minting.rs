use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, database, next, server};
use testbed::Sql;

fn assert_distinct(mut ids: Vec<i64>, expected: usize) {
    ids.sort_unstable();
    ids.dedup();
    assert_eq!(ids.len(), expected);
}

#[test]
fn connections_tables_and_databases_never_clash() -> Result<()> {
    let (cluster, _) = server("")?;
    database(&cluster, "other")?;
    // The last is the default layout under other field names: the same generator.
    let defaults = ["", "'hutool'", "'timestamp:42,node:10,sequence:12;epoch=1288834974657'"];
    let fill = |writer: usize| -> Result<Vec<i64>> {
        let mut client = cluster.connect_with(["", "dbname=other"][writer % 2])?;
        let layout = defaults[writer % 3];
        client.run(&format!(
            "CREATE TABLE t{writer} (n int, id bigint DEFAULT snowflake_next({layout}))"
        ))?;
        client.run(&format!("INSERT INTO t{writer} SELECT generate_series(1, 100000)"))?;
        let mut ids = client.column::<i64>(&format!("SELECT id FROM t{writer} ORDER BY n"))?;
        ids.extend(client.value::<Vec<i64>>("SELECT snowflake_next_batch(50000)")?);
        assert!(ids.is_sorted_by(|a, b| a < b));
        Ok(ids)
    };
    let ids: Result<Vec<_>> = thread::scope(|scope| {
        let writers: Vec<_> = (0..6).map(|writer| scope.spawn(move || fill(writer))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    assert_distinct(ids?.concat(), 900_000);
    Ok(())
}

#[test]
fn a_call_that_starts_after_another_has_returned_gets_a_larger_id() -> Result<()> {
    let (cluster, _) = server("")?;
    let highest = AtomicI64::new(0);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let mut client = cluster.connect().unwrap();
                for _ in 0..1000 {
                    let (before, id) = (highest.load(SeqCst), next(&mut client).unwrap());
                    assert!(id > before);
                    highest.fetch_max(id, SeqCst);
                }
            });
        }
    });
    Ok(())
}

#[test]
fn an_ids_time_lies_between_the_statements_start_and_the_clock_plus_the_lead() -> Result<()> {
    let (_cluster, mut client) = server("snowflake_id.max_lead = '100ms'")?;
    let check = |layout: &str, count: u32, lead: &str| {
        format!(
            "SELECT bool_and(at BETWEEN date_trunc('milliseconds', statement_timestamp()) AND clock_timestamp() + '{lead}')
             FROM (SELECT snowflake_timestamp(snowflake_next('{layout}'), '{layout}') AS at
                   FROM generate_series(1, {count})) AS minted"
        )
    };
    // In one transaction, where nothing but the statement's own start moves the cursor on.
    client.run("BEGIN")?;
    for _ in 0..1000 {
        assert_holds(&mut client, &check("twitter", 1, "0 ms"));
    }
    assert_holds(&mut client, &check("js53", 60_000, "100 ms"));
    assert_holds(&mut client, "SELECT waits > 0 FROM snowflake_status WHERE layout = 'js53'");
    Ok(())
}

#[test]
fn new_connections_do_not_add_to_the_lead() -> Result<()> {
    let (cluster, _) = server("")?;
    for _ in 0..10 {
        assert_holds(
            &mut cluster.connect()?,
            "SELECT snowflake_timestamp(snowflake_next()) <= clock_timestamp()",
        );
    }
    Ok(())
}

#[test]
fn light_traffic_spreads_over_shards_unless_told_not_to() -> Result<()> {
    let (cluster, mut client) = server("")?;
    // A tick so short that each call has one to itself.
    let shards = "SELECT count(*) FROM generate_series(1, 32000) AS n
                  WHERE (SELECT count(*) FROM generate_series(n, n + 20)) > 0
                  GROUP BY snowflake_next('timestamp:52,sequence:10;epoch=2020-01-01;tick=1us') % 16";
    let counts = client.column::<i64>(shards)?;
    assert!(
        counts.len() == 16 && counts.iter().all(|count| count.abs_diff(2000) < 300),
        "{counts:?}"
    );
    cluster.configure("snowflake_id.sequence_start = zero")?;
    cluster.reload()?;
    assert_holds(&mut client, "SELECT snowflake_sequence(snowflake_next()) = 0");
    Ok(())
}

#[test]
fn adding_a_column_fills_it_and_the_default_prints_as_written() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run("CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")?;
    client.run("ALTER TABLE t ADD COLUMN id bigint UNIQUE DEFAULT snowflake_next()")?;
    assert_eq!(client.value::<i64>("SELECT count(DISTINCT id) FROM t")?, 1000);
    assert_eq!(
        client.value::<String>("SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef")?,
        "snowflake_next()"
    );
    Ok(())
}

#[test]
fn a_batch_has_a_limit() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    assert_holds(&mut client, "SELECT snowflake_next_batch(0) = '{}'");
    assert_holds(
        &mut client,
        "SELECT cardinality(snowflake_next_batch(10000000, 'mastodon')) = 10000000",
    );
    for count in [-1, 10_000_001, i64::MAX] {
        let batch = format!("SELECT snowflake_next_batch({count})");
        assert_refused(
            &mut client,
            &batch,
            &SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
            "from 0 to 10000000",
        );
    }
    Ok(())
}

#[test]
fn two_hundred_databases_mint_at_once_without_preloading() -> Result<()> {
    let (cluster, mut client) = server("max_connections = 220\nfsync = off\nautovacuum = off")?;
    cluster.connect_with("dbname=template1")?.run("CREATE EXTENSION snowflake_id")?;
    let strategy = if cluster.installation().major >= 15 { "STRATEGY file_copy" } else { "" };
    (0..200).try_for_each(|n| client.run(&format!("CREATE DATABASE d{n} {strategy}")))?;
    let clients = (0..200).map(|n| cluster.connect_with(&format!("dbname=d{n}")));
    let (clients, start) = (clients.collect::<Result<Vec<_>>>()?, &Barrier::new(200));
    let ids: Result<Vec<Vec<i64>>> = thread::scope(|scope| {
        let spawn = |mut client: postgres::Client| {
            scope.spawn(move || {
                start.wait();
                client.column("SELECT snowflake_next() FROM generate_series(1, 2000)")
            })
        };
        let threads: Vec<_> = clients.into_iter().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_distinct(ids?.concat(), 400_000);
    Ok(())
}

#[test]
fn past_the_limit_of_layouts_the_others_keep_working() -> Result<()> {
    let (cluster, mut admin) = server("")?;
    admin.run("CREATE ROLE app LOGIN")?;
    let mut app = cluster.connect_with("user=app")?;
    let mint = |tick: u32| {
        format!("SELECT snowflake_next('timestamp:50,sequence:12;epoch=2020-01-01;tick={tick}us')")
    };
    (1..=32).try_for_each(|tick| app.run(&mint(tick)))?;
    assert_refused(&mut app, &mint(33), &SqlState::PROGRAM_LIMIT_EXCEEDED, "only in named ones");
    for tick in 33..=64 {
        admin.run(&format!(
            "SELECT snowflake_create_layout('l{tick}', 'timestamp:50,sequence:12', '2020-01-01', '{tick} us')"
        ))?;
        app.run(&mint(tick))?;
    }
    assert_refused(&mut admin, &mint(65), &SqlState::PROGRAM_LIMIT_EXCEEDED, "64 custom layouts");
    assert_holds(&mut app, "SELECT count(snowflake_next(definition)) = 42 FROM snowflake_layouts");
    Ok(())
}

#[test]
fn preloading_works_and_survives_a_backend_crash() -> Result<()> {
    let (mut cluster, mut client) =
        server("shared_preload_libraries = snowflake_id\nsnowflake_id.node = 9")?;
    let before = next(&mut client)?;
    cluster.kill_backend(&mut client)?;
    assert_holds(
        &mut cluster.connect()?,
        &format!("SELECT id > {before} AND snowflake_node(id) = 9 FROM snowflake_next() AS id"),
    );
    Ok(())
}

#[test]
fn with_the_slack_eaten_by_locks_it_works_or_names_preloading() -> Result<()> {
    let (mut cluster, _) = server("max_connections = 10\nmax_locks_per_transaction = 10")?;
    let hoard_then_mint = |cluster: &testbed::Cluster| -> Result<_> {
        let hoard = "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 1000000) AS n";
        assert_eq!(cluster.connect()?.refusal(hoard)?.code(), &SqlState::OUT_OF_MEMORY);
        cluster.connect()
    };
    if cluster.installation().major < 17 {
        let error = hoard_then_mint(&cluster)?.refusal("SELECT snowflake_next()")?;
        assert!(
            error.hint().is_some_and(|hint| hint.contains("shared_preload_libraries")),
            "{error}"
        );
        cluster.stop()?;
        cluster.start_with(&["-c", "shared_preload_libraries=snowflake_id"])?;
    }
    assert!(next(&mut hoard_then_mint(&cluster)?)? > 0);
    Ok(())
}
