use anyhow::Result;

use crate::shell::{self, cargo};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// How many seeds to run for the library; servers get a hundredth as many
    #[arg(long, default_value_t = 1_000_000)]
    seeds: u64,
    /// The first of them
    #[arg(long, default_value_t = 0)]
    first: u64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let packages = "--package snowflake-id-backends --package server-state";
    let mut command = cargo(&format!("test --release {packages} --test simulation -- --nocapture"));
    command.env("SIMULATION_FIRST_SEED", arguments.first.to_string());
    shell::run(command.env("SIMULATION_SEEDS", arguments.seeds.to_string()))
}
