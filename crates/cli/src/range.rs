use std::io::Write;

use anyhow::{Result, ensure};
use snowflake_id_backends::UnixTime;

use crate::output::Output;
use crate::source::Source;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// 2025-01-01T00:00:00Z, 2025-01-01 (midnight UTC), another usual spelling, or Unix milliseconds
    from: UnixTime,
    /// The same; its tick is included
    to: UnixTime,
    #[command(flatten)]
    source: Source,
}

pub(crate) fn run(Arguments { from, to, source }: &Arguments, out: &mut Output) -> Result<()> {
    ensure!(from <= to, "the range ends at {to}, before it starts at {from}");
    let layout = source.layout()?;
    Ok(writeln!(out, "{}\n{}", layout.lower_bound(*from), layout.upper_bound(*to))?)
}
