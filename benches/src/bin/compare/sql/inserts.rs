//! Filling a table whose primary key comes from its default.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use postgres::Client;
use testbed::{Cluster, Sql, output};

use super::type_of;
use crate::samples::{Samples, case, timed};

const ROWS: u64 = 300_000;

type Load = fn(&Cluster, &mut Client) -> Result<f64>;

/// Returns the names of the works.
pub(super) fn compare(
    cluster: &Cluster,
    samples: &mut Samples,
    generators: &[&str],
) -> Result<Vec<&'static str>> {
    let loads: [(&str, Load); 3] =
        [("one-row INSERT", pgbench), ("INSERT ... SELECT", insert_select), ("COPY", copy)];
    for (work, load) in loads {
        let cases = generators.iter().map(|default| {
            case(&format!("{work}, {default}"), move || {
                let (kind, mut client) = (type_of(cluster, default)?, cluster.connect()?);
                client.run(&format!(
                    "DROP TABLE IF EXISTS t; CREATE TABLE t (id {kind} DEFAULT {default} PRIMARY KEY, n int)"
                ))?;
                client.run("CHECKPOINT")?;
                load(cluster, &mut client)
            })
        });
        samples.interleave(cases.collect())?;
    }
    Ok(loads.map(|(work, _)| work).to_vec())
}

fn insert_select(_: &Cluster, client: &mut Client) -> Result<f64> {
    timed(ROWS, || client.run(&format!("INSERT INTO t (n) SELECT generate_series(1, {ROWS})")))
}

fn copy(_: &Cluster, client: &mut Client) -> Result<f64> {
    let rows = "1\n".repeat(ROWS as usize);
    timed(ROWS, || {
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
