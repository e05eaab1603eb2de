//! The functions that read and build IDs.

use anyhow::Result;
use postgres::types::Type;
use testbed::Cluster;

use super::{CALLS, ROWS, call_case, calls};
use crate::report::Table;
use crate::samples::{Samples, case, timed};

const FLOOR: &str = "empty(id)";
const BOUND: &str = "snowflake_timestamp(id, $1)";
const FUNCTIONS: [&str; 9] = [
    "snowflake_timestamp(id)",
    "snowflake_timestamp(id, 'custom')",
    "snowflake_node(id)",
    "snowflake_sequence(id)",
    "snowflake_min(at)",
    "snowflake_compose(at, 1, 2)",
    "snowflake_to_text(id)",
    "snowflake_decode(id)",
    "snowflake_scramble(id, 'sixteen byte key')",
];

pub(super) fn run(cluster: &Cluster, samples: &mut Samples) -> Result<()> {
    let cases = [FLOOR].into_iter().chain(FUNCTIONS);
    let mut cases: Vec<_> =
        cases.map(|name| call_case(cluster, name, name, ROWS)).collect::<Result<_>>()?;
    let mut client = cluster.connect()?;
    let statement = client.prepare_typed(&calls(BOUND, ROWS), &[Type::TEXT])?;
    cases.push(case(BOUND, move || {
        timed(ROWS * CALLS, || Ok(client.execute(&statement, &[&"custom"]).map(drop)?))
    }));
    samples.interleave(cases)?;
    let table = Table::start("Reading and building IDs in SQL, for each call", samples);
    FUNCTIONS.iter().chain(&[BOUND]).for_each(|function| table.row(function, "", FLOOR));
    Ok(())
}
