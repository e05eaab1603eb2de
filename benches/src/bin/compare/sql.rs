use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use benches::WIDE;
use postgres::Client;
use testbed::{Cluster, Options, Sql, output};

use crate::report::{Table, Target, latency_table};
use crate::samples::{Case, Samples, case, latencies, timed};

/// Calls for each row, so that the executor does not hide the function.
const CALLS: u64 = 16;
const ROWS: u64 = 62_500;
const GRANT_LAPSE: Duration = Duration::from_millis(1100);
const INSERTED: u64 = 300_000;

pub(crate) const NEXT: &str = "snowflake_next()";
pub(crate) const NEXTVAL: &str = "nextval('plain')";
pub(crate) const CACHED: &str = "nextval('cache_10000')";
pub(crate) const UUID: &str = "uuidv7()";
const NEXT_IDLE: &str = "snowflake_next(), after idling";
const CACHED_IDLE: &str = "cached nextval, after idling";
const CUSTOM: &str = "snowflake_next('custom')";
const EMPTY: &str = "empty()";
const EMPTY_OF_ID: &str = "empty(id)";
const DECODERS: [&str; 4] = [
    "snowflake_timestamp(id)",
    "snowflake_timestamp(id, 'custom')",
    "snowflake_node(id)",
    "snowflake_sequence(id)",
];
const CHEAP: [&str; 3] =
    ["snowflake_min(at)", "snowflake_compose(at, 1, 2)", "snowflake_to_text(id)"];
const COSTLY: [&str; 2] = ["snowflake_decode(id)", "snowflake_scramble(id, 'sixteen byte key')"];

pub(crate) fn run(samples: &mut Samples, setup: &str, extras: &[String]) -> Result<()> {
    let settings =
        "shared_buffers = 512MB\nmax_wal_size = 8GB\nautovacuum = off\nwork_mem = 64MB".to_owned();
    let cluster = Cluster::new(&Options { settings, fake_clock: false })?;
    // The two empty functions are built-in C functions that only return a value.
    cluster.connect()?.run(&format!(
        "CREATE EXTENSION snowflake_id;
         SELECT snowflake_create_layout('custom', 'timestamp:41,region:4,sequence:12,host:6', '2025-01-01');
         CREATE SEQUENCE plain;
         CREATE SEQUENCE cache_10000 CACHE 10000;
         CREATE FUNCTION empty() RETURNS int LANGUAGE internal AS 'pg_backend_pid';
         CREATE FUNCTION empty(bigint) RETURNS bigint LANGUAGE internal STRICT AS 'int8up';
         {setup}"
    ))?;
    let has_uuidv7 = cluster.installation().major >= 18;
    per_call(&cluster, samples, has_uuidv7, extras)?;
    inserts(&cluster, samples, has_uuidv7)?;
    first_calls(&cluster, samples)?;
    report(samples, cluster.installation().major, extras);
    steady_load(&cluster)
}

fn calls(expression: &str, rows: u64) -> String {
    let conditions = vec![format!("{expression} IS NOT NULL"); CALLS as usize].join(" AND ");
    let source = match expression.contains("(at") {
        true => format!("generate_series(now(), now() + '{} s', '1 s') AS at", rows - 1),
        false => {
            format!("generate_series(1::bigint << 60, (1::bigint << 60) + {}) AS id", rows - 1)
        }
    };
    format!("SELECT count(*) FROM {source} WHERE {conditions}")
}

fn query_case(cluster: &Cluster, name: &str, query: String, count: u64) -> Result<Case<'static>> {
    let mut client = cluster.connect()?;
    Ok(case(name, move || timed(count, || client.run(&query))))
}

fn two_clients(cluster: &Cluster, name: &str, expression: &str) -> Result<Case<'static>> {
    let (mut clients, query) = ([cluster.connect()?, cluster.connect()?], calls(expression, ROWS));
    Ok(case(name, move || {
        timed(2 * ROWS * CALLS, || {
            thread::scope(|scope| {
                let threads = clients.each_mut().map(|client| scope.spawn(|| client.run(&query)));
                threads.into_iter().try_for_each(|thread| thread.join().expect("a client panicked"))
            })
        })
    }))
}

fn per_call(
    cluster: &Cluster,
    samples: &mut Samples,
    has_uuidv7: bool,
    extras: &[String],
) -> Result<()> {
    let of = |expression: &str, rows| {
        query_case(cluster, expression, calls(expression, rows), rows * CALLS)
    };
    let minting =
        [EMPTY, NEXT, CACHED, CUSTOM, NEXTVAL].into_iter().chain(extras.iter().map(String::as_str));
    let uuid = has_uuidv7.then(|| of(UUID, ROWS / 10));
    samples.interleave(minting.map(|name| of(name, ROWS)).chain(uuid).collect::<Result<_>>()?)?;

    // A run that follows an idle second pays for moving the mark, which the rounds above share.
    let after_idling = |name, expression| -> Result<Case> {
        let (_, mut sample) = of(expression, ROWS)?;
        Ok(case(name, move || {
            thread::sleep(GRANT_LAPSE);
            sample()
        }))
    };
    samples.interleave(vec![after_idling(NEXT_IDLE, NEXT)?, after_idling(CACHED_IDLE, CACHED)?])?;

    let reading = [EMPTY_OF_ID].into_iter().chain(DECODERS).chain(CHEAP).map(|name| of(name, ROWS));
    samples.interleave(
        reading.chain(COSTLY.map(|name| of(name, ROWS / 10))).collect::<Result<_>>()?,
    )?;

    let mut cases = Vec::new();
    for (size, times) in [(100_000, 10), (10, 10_000)] {
        let batches = format!(
            "SELECT sum(cardinality(snowflake_next_batch({size}))) FROM generate_series(1, {times})"
        );
        cases.push(query_case(
            cluster,
            &format!("snowflake_next_batch({size})"),
            batches,
            size * times,
        )?);
    }
    cases.push(two_clients(
        cluster,
        "two clients, wide layout",
        &format!("snowflake_next('{WIDE}')"),
    )?);
    cases.push(two_clients(cluster, "two clients, nextval", NEXTVAL)?);
    cases.push(two_clients(cluster, "two clients, empty()", EMPTY)?);
    samples.interleave(cases)
}

fn inserts(cluster: &Cluster, samples: &mut Samples, has_uuidv7: bool) -> Result<()> {
    let mut keys =
        vec![("snowflake", "bigint DEFAULT snowflake_next()"), ("bigserial", "bigserial")];
    keys.extend(has_uuidv7.then_some(("uuidv7", "uuid DEFAULT uuidv7()")));
    type Load = fn(&Cluster, &mut Client) -> Result<f64>;
    let loads: [(&str, Load); 3] =
        [("INSERT ... SELECT", insert_select), ("COPY", copy), ("pgbench", pgbench)];
    for (work, load) in loads {
        let with_key = |&(key, column): &(&str, &'static str)| {
            case(&format!("{work}, {key}"), move || {
                let mut client = cluster.connect()?;
                client.run(&format!(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (id {column} PRIMARY KEY, n int)"
                ))?;
                client.run("CHECKPOINT")?;
                load(cluster, &mut client)
            })
        };
        samples.interleave(keys.iter().map(with_key).collect())?;
    }
    Ok(())
}

fn insert_select(_: &Cluster, client: &mut Client) -> Result<f64> {
    timed(INSERTED, || {
        client.run(&format!("INSERT INTO t (n) SELECT generate_series(1, {INSERTED})"))
    })
}

fn copy(_: &Cluster, client: &mut Client) -> Result<f64> {
    let rows = "1\n".repeat(INSERTED as usize);
    timed(INSERTED, || {
        let mut writer = client.copy_in("COPY t (n) FROM STDIN")?;
        writer.write_all(rows.as_bytes())?;
        Ok(writer.finish().map(drop)?)
    })
}

/// Commits are asynchronous here, or the disk would hide the difference. The mark is still flushed.
fn pgbench(cluster: &Cluster, _: &mut Client) -> Result<f64> {
    fs::write(cluster.folder().join("insert.sql"), "INSERT INTO t (n) VALUES (1);")?;
    let mut pgbench = cluster.command("pgbench");
    pgbench.env("PGOPTIONS", "-c synchronous_commit=off");
    let report = output(pgbench.args(["-n", "-T1", "-Mprepared", "-finsert.sql"]))?;
    let rate = report.split("tps = ").nth(1).and_then(|rest| rest.split(' ').next());
    Ok(1e9 / rate.context("pgbench printed no rate")?.parse::<f64>()?)
}

fn first_calls(cluster: &Cluster, samples: &mut Samples) -> Result<()> {
    let on_new_connection = |name, statement: &'static str, idle: Duration| {
        case(name, move || {
            cluster.connect()?.run("SELECT snowflake_next()")?;
            thread::sleep(idle);
            let mut client = cluster.connect()?;
            timed(1, || client.run(statement))
        })
    };
    // Any lead that the bursts have left would spare the idle case its flush.
    thread::sleep(Duration::from_secs(3));
    let (load, mint) = ("LOAD 'snowflake_id'", "SELECT snowflake_next()");
    samples.interleave(vec![
        on_new_connection("first call on a connection", mint, Duration::ZERO),
        on_new_connection("LOAD alone", load, Duration::ZERO),
    ])?;
    samples.interleave(vec![
        on_new_connection("first call, idle server", mint, GRANT_LAPSE),
        on_new_connection("LOAD alone, idle server", load, GRANT_LAPSE),
    ])
}

fn report(samples: &Samples, major: u32, extras: &[String]) {
    let table =
        Table::start(&format!("SQL on PostgreSQL {major}, for each ID, call or row"), samples);
    table.row(NEXT, CACHED, EMPTY, Target::Faster(4.0));
    table.row(NEXT, NEXTVAL, EMPTY, Target::Faster(10.0));
    table.row(NEXT, UUID, EMPTY, Target::None);
    extras.iter().for_each(|extra| table.row(NEXT, extra, EMPTY, Target::None));
    table.row(NEXT_IDLE, CACHED_IDLE, "", Target::None);
    table.row(CUSTOM, NEXT, EMPTY, Target::CostsAtMost(1.15));
    table.row(
        "two clients, wide layout",
        "two clients, nextval",
        "two clients, empty()",
        Target::Faster(10.0),
    );
    table.row("snowflake_next_batch(100000)", "", "", Target::UnderNanos(5.0));
    table.row("snowflake_next_batch(10)", "", "", Target::None);
    DECODERS
        .iter()
        .for_each(|decoder| table.row(decoder, EMPTY_OF_ID, "", Target::CostsAtMost(1.5)));
    CHEAP.iter().chain(&COSTLY).for_each(|other| table.row(other, "", EMPTY_OF_ID, Target::None));
    for (work, against_uuid) in [
        ("INSERT ... SELECT", Target::Faster(1.5)),
        ("COPY", Target::Faster(1.5)),
        ("pgbench", Target::None),
    ] {
        let ours = format!("{work}, snowflake");
        table.row(&ours, &format!("{work}, bigserial"), "", Target::Faster(1.0));
        table.row(&ours, &format!("{work}, uuidv7"), "", against_uuid);
    }
    table.row("first call on a connection", "LOAD alone", "", Target::CostsAtMost(3.0));
    table.row("first call, idle server", "LOAD alone, idle server", "", Target::CostsAtMost(3.0));
}

fn steady_load(cluster: &Cluster) -> Result<()> {
    let round_trip = |expression: &str| -> Result<_> {
        let mut client = cluster.connect()?;
        let statement = client.prepare(&format!("SELECT {expression}"))?;
        Ok(move || Ok(client.execute(&statement, &[]).map(drop)?))
    };
    let (mut ours, mut nextval, mut empty) =
        (round_trip(NEXT)?, round_trip(NEXTVAL)?, round_trip(EMPTY)?);
    let times = latencies(Duration::ZERO, [&mut ours, &mut nextval, &mut empty])?;
    latency_table("SQL, round trips under steady load", [NEXT, NEXTVAL, EMPTY], times);
    Ok(())
}
