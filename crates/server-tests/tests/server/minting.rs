use std::sync::Barrier;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, database, next, server, server_with_clock};
use testbed::{Sql, peak_memory};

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
    let narrow = "SELECT count(DISTINCT snowflake_next('timestamp:51,node:5,sequence:7;epoch=2020-01-01;tick=1us') % 16)
                  FROM generate_series(1, 1000) AS n WHERE (SELECT count(*) FROM generate_series(n, n + 200)) > 0";
    assert_eq!(client.value::<i64>(narrow)?, 16);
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
fn a_hundred_thousand_throw_away_layouts_cost_nobody_else_anything() -> Result<()> {
    let (cluster, mut admin) = server("snowflake_id.max_lead = 1h")?;
    admin.run("CREATE ROLE app LOGIN")?;
    let (mut app, mut other) = (cluster.connect_with("user=app")?, database(&cluster, "other")?);
    let memory = |app: &mut postgres::Client| -> Result<u64> {
        Ok(peak_memory(app.value::<i32>("SELECT pg_backend_pid()")?.cast_unsigned()).unwrap())
    };
    let mint_in = |app: &mut postgres::Client, layout: &str, count: u32| {
        app.run(&format!(
            "SELECT count(snowflake_next(format('{layout}', n))) FROM generate_series(1, {count}) AS n"
        ))
    };
    let before: i64 = app.value("SELECT (snowflake_next_batch(5000000, 'js53'))[5000000]")?;
    next(&mut other)?;
    // More than twice as many as there are cursors, so the first is recycled while it is ahead.
    mint_in(&mut app, "timestamp:50,sequence:12;epoch=2020-01-01;tick=%sus", 5000)?;
    assert!(other.value::<i64>("SELECT snowflake_next('js53')")? > before);
    assert_holds(&mut other, "SELECT snowflake_timestamp(snowflake_next()) <= clock_timestamp()");

    let held = memory(&mut app)?;
    mint_in(&mut app, "timestamp:41,n%s:10,sequence:12;epoch=2020-01-01", 100_000)?;
    assert!(memory(&mut app)? < held + (10 << 20));
    Ok(())
}

#[test]
fn one_statement_can_use_more_layouts_than_a_connection_keeps() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let layout = |bits| format!("timestamp:41,sequence:{bits};epoch=2020-01-01");
    let check = |bits| {
        let layout = layout(bits);
        format!(
            "snowflake_timestamp(snowflake_next('{layout}'), '{layout}') - now() BETWEEN '-1 s' AND '1 min'"
        )
    };
    let checks: Vec<_> = (3..=22).map(check).collect();
    let all = checks.join(" AND ");
    assert_holds(&mut client, &format!("SELECT bool_and({all}) FROM generate_series(1, 50)"));
    Ok(())
}

#[test]
fn a_tick_of_an_hour_is_refused_at_once_after_a_restart_and_says_why() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("")?;
    cluster.set_clock("2040-01-01 00:10:00")?;
    client.run(
        "SELECT snowflake_create_layout('hourly', 'timestamp:30,sequence:20', '2020-01-01', '1 h');
         CREATE TABLE t (id bigint DEFAULT snowflake_next('hourly'))",
    )?;
    let (insert, cause) =
        ("INSERT INTO t DEFAULT VALUES", "next free one starts at 2040-01-01T01:00");
    client.run(insert)?;
    cluster.crash()?;
    cluster.start()?;
    let mut client = cluster.connect()?;
    assert_refused(&mut client, insert, &SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, cause);
    let problem = "SELECT problem FROM snowflake_status WHERE layout = 'hourly'";
    assert!(client.value::<String>(problem)?.contains(cause));
    cluster.set_clock("2040-01-01 01:00:00")?;
    client.run(insert)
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
    if let Ok(error) = hoard_then_mint(&cluster)?.refusal("SELECT snowflake_next()") {
        assert!(cluster.installation().major < 17);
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
