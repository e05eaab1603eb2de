//! Prints each figure beside its peer and its floor, as a ratio from one interleaved run.

mod chart;
mod command;
mod convert;
mod library;
mod pgbench;
mod plain_sql;
mod report;
mod samples;
mod sql;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use samples::Samples;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Arguments {
    /// Time one interface only
    #[arg(long)]
    only: Option<Interface>,
    #[command(flatten)]
    peers: sql::Peers,
    /// How many times each figure is measured
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Draw the chart to this SVG file
    #[arg(long, value_name = "FILE", conflicts_with = "only")]
    chart: Option<PathBuf>,
    /// The release build of the snowflake-id command
    #[arg(long, env = "SNOWFLAKE_ID_COMMAND", hide = true)]
    command: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Interface {
    Sql,
    PlainSql,
    Rust,
    Command,
    Convert,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let is_wanted = |interface| arguments.only.is_none_or(|only| only == interface);
    let mut samples = Samples::new(arguments.rounds);
    if is_wanted(Interface::Sql) {
        sql::run(&mut samples, &arguments.peers)?;
    }
    if is_wanted(Interface::PlainSql) {
        plain_sql::run(&mut samples)?;
    }
    if is_wanted(Interface::Rust) {
        library::run(&mut samples)?;
    }
    if is_wanted(Interface::Command) {
        command::run(&mut samples, &arguments.command)?;
    }
    if is_wanted(Interface::Convert) {
        convert::run(&mut samples)?;
    }
    if let Some(path) = &arguments.chart {
        std::fs::write(path, chart::draw(&samples))?;
    }
    Ok(())
}
