//! Conversion beside the same `ALTER TABLE` by hand.

use anyhow::Result;
use testbed::{Cluster, Options, Sql};

use crate::report::Table;
use crate::samples::{Case, Samples, case, timed};

const FEW: u64 = 250;
const MANY: u64 = 1000;
const ROWS: u64 = 2_000_000;
const CONVERT: &str = "SELECT count(*) FROM snowflake_convert_schema('public')";

pub(crate) fn run(samples: &mut Samples) -> Result<()> {
    let settings = "max_locks_per_transaction = 500\nautovacuum = off".to_owned();
    let cluster = Cluster::new(&Options { settings, fake_clock: false })?;
    let [few, many, many_by_hand] = [(FEW, ""), (MANY, ""), (MANY, " by hand")]
        .map(|(count, how)| format!("each of {count} tables{how}"));
    create(&cluster, "few", &tables(FEW))?;
    create(&cluster, "many", &tables(MANY))?;
    let widen = |table| format!("ALTER TABLE t{table} ALTER id TYPE bigint, ALTER up TYPE bigint;");
    samples.interleave(vec![
        on_a_copy(&cluster, &few, "few", CONVERT.into(), FEW),
        on_a_copy(&cluster, &many, "many", CONVERT.into(), MANY),
        on_a_copy(&cluster, &many_by_hand, "many", (1..=MANY).map(widen).collect(), MANY),
    ])?;

    create(
        &cluster,
        "large",
        &[format!(
            "CREATE TABLE orders (id serial PRIMARY KEY, item text);
             CREATE TABLE lines (order_id int, quantity int);
             INSERT INTO orders (item) SELECT md5(n::text) FROM generate_series(1, {ROWS}) AS n;
             INSERT INTO lines SELECT id, 1 FROM orders;
             CREATE INDEX ON lines (order_id);
             ALTER TABLE lines ADD FOREIGN KEY (order_id) REFERENCES orders"
        )],
    )?;
    let (rewrite, by_hand) = ("rewrite, each row", "ALTER TABLE by hand");
    let alter =
        "ALTER TABLE orders ALTER id TYPE bigint; ALTER TABLE lines ALTER order_id TYPE bigint";
    samples.interleave(vec![
        on_a_copy(&cluster, rewrite, "large", CONVERT.into(), 2 * ROWS),
        on_a_copy(&cluster, by_hand, "large", alter.into(), 2 * ROWS),
    ])?;

    let table = Table::start("Conversion", samples);
    table.row(&many, &few, &many_by_hand);
    table.row(rewrite, by_hand, "");
    Ok(())
}

/// A tree of tables, each of which references the one above it.
fn tables(count: u64) -> Vec<String> {
    let table = |n: u64| {
        format!("CREATE TABLE t{n} (id serial PRIMARY KEY, up int REFERENCES t{})", n.div_ceil(2))
    };
    (1..=count).map(table).collect()
}

fn create(cluster: &Cluster, name: &str, statements: &[String]) -> Result<()> {
    cluster.connect()?.run(&format!("CREATE DATABASE {name}"))?;
    let mut client = cluster.connect_with(&format!("dbname={name}"))?;
    client.run("CREATE EXTENSION snowflake_id")?;
    statements.iter().try_for_each(|statement| client.run(statement))?;
    client.run("VACUUM ANALYZE")
}

fn on_a_copy<'a>(
    cluster: &'a Cluster,
    name: &str,
    original: &'a str,
    work: String,
    count: u64,
) -> Case<'a> {
    case(name, move || {
        let mut superuser = cluster.connect()?;
        superuser.run("DROP DATABASE IF EXISTS copy (FORCE)")?;
        superuser.run(&format!("CREATE DATABASE copy TEMPLATE {original}"))?;
        superuser.run("CHECKPOINT")?;
        let mut client = cluster.connect_with("dbname=copy")?;
        timed(count, || client.run(&work))
    })
}
