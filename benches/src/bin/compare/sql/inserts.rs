//! Filling a table whose primary key comes from its default.

use std::io::Write;

use anyhow::Result;
use postgres::Client;
use testbed::{Cluster, Sql};

use super::type_of;
use crate::pgbench;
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
        [("one-row INSERT", one_row), ("INSERT ... SELECT", insert_select), ("COPY", copy)];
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
fn one_row(cluster: &Cluster, _: &mut Client) -> Result<f64> {
    pgbench::insert_rows(cluster, 1, "off")
}
