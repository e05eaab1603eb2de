//! The plain-SQL edition, beside the PL/pgSQL function that people copy and beside `bigserial`.

use anyhow::Result;
use testbed::{Cluster, Options, Sql, install_plain_sql};

use crate::pgbench;
use crate::report::Table;
use crate::samples::{Case, Samples, case, timed};

const CALLS: u64 = 100_000;
const BATCH: &str = "plain SQL, snowflake_next_batch(100000)";
const ADDED: &str = "timestamp:41,region:4,sequence:12,host:6;epoch=2025-01-01";
/// It takes the clock and a sequence modulo 1024, so it repeats IDs when the clock steps back.
const USUAL: &str = "
    CREATE SEQUENCE usual_counter;
    CREATE FUNCTION usual() RETURNS bigint LANGUAGE plpgsql AS $$
    DECLARE
        counted bigint;
        millis bigint;
    BEGIN
        SELECT nextval('usual_counter') % 1024 INTO counted;
        SELECT floor(extract(epoch FROM clock_timestamp()) * 1000) INTO millis;
        RETURN (millis - 1314220021721) << 23 | (5 << 10) | counted;
    END $$";

pub(crate) fn run(samples: &mut Samples) -> Result<()> {
    let settings = "shared_buffers = 512MB\nmax_wal_size = 8GB\nautovacuum = off";
    let cluster = Cluster::new(&Options { settings: settings.to_owned(), fake_clock: false })?;
    install_plain_sql(&mut cluster.connect()?, &["--layout", ADDED])?;
    cluster.connect()?.run(USUAL)?;
    let statement = |name: &str, statement: String| -> Result<Case> {
        let mut client = cluster.connect()?;
        client.run("SET synchronous_commit = off")?;
        Ok(case(name, move || timed(CALLS, || client.run(&statement))))
    };

    let added = format!("snowflake_next('{ADDED}')");
    let functions = [
        ("plain SQL", "snowflake_next()"),
        ("plain SQL, added layout", &added),
        ("usual function", "usual()"),
    ];
    let mut cases =
        vec![statement(BATCH, format!("SELECT cardinality(snowflake_next_batch({CALLS}))"))?];
    for (name, call) in functions {
        let burst =
            format!("SELECT count({call}) FROM (SELECT generate_series(1, {CALLS})) AS calls");
        let commits = format!(
            "DO $$ DECLARE id bigint; BEGIN FOR i IN 1..{CALLS} LOOP id := {call}; COMMIT; END LOOP; END $$"
        );
        cases.push(statement(&format!("{name}, a call"), burst)?);
        cases.push(statement(&format!("{name}, a transaction"), commits)?);
    }
    let keys = [
        ("plain SQL", "bigint DEFAULT snowflake_next()"),
        ("bigserial", "bigserial"),
        ("usual function", "bigint DEFAULT usual()"),
    ];
    // With asynchronous commits and a prepared statement, nothing hides the key's cost.
    let loads = [
        ("1 client", (1, "on")),
        ("16 clients", (16, "on")),
        ("1 client, asynchronous", (1, "off")),
        ("16 clients, asynchronous", (16, "off")),
    ];
    for (load, clients) in loads {
        for (name, column) in keys {
            let cluster = &cluster;
            cases.push(case(&format!("{name}, pgbench, {load}"), move || {
                insert_rows(cluster, column, clients)
            }));
        }
    }
    samples.interleave(cases)?;

    let major = cluster.installation().major;
    let table = Table::start(&format!("The plain-SQL edition on PostgreSQL {major}"), samples);
    for work in ["a call", "a transaction"] {
        for (name, _) in &functions[..2] {
            table.row(&format!("{name}, {work}"), &format!("usual function, {work}"), "");
        }
    }
    table.row(BATCH, "", "");
    for (load, _) in loads {
        let [ours, serial, usual] = keys.map(|(name, _)| format!("{name}, pgbench, {load}"));
        table.row(&ours, &serial, "");
        table.row(&ours, &usual, "");
    }
    Ok(())
}

/// Nanoseconds for each single-row transaction.
fn insert_rows(cluster: &Cluster, column: &str, (clients, commit): (u32, &str)) -> Result<f64> {
    let table = format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id {column} PRIMARY KEY, n int)");
    cluster.connect()?.run(&table)?;
    pgbench::insert_rows(cluster, clients, commit)
}
