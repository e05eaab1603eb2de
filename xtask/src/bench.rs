use anyhow::Result;
use testbed::Installation;

use crate::extension;
use crate::servers::WithOptions;
use crate::shell::{self, cargo, target_dir};

pub(crate) fn run(arguments: &WithOptions) -> Result<()> {
    let staged = extension::stage(&arguments.selection.one()?)?;
    shell::run(&mut cargo("build --release --package snowflake-id-cli"))?;
    // ferroid's fastest code needs the processor's own features. The extension and the command are
    // timed as users get them.
    let mut command = cargo("run --release --package benches --bin compare --target-dir");
    command.arg(target_dir().join("bench"));
    command
        .env("RUSTFLAGS", std::env::var_os("RUSTFLAGS").unwrap_or("-C target-cpu=native".into()));
    command.env(Installation::VARIABLE, &staged.installation.pg_config);
    command.env("SNOWFLAKE_ID_COMMAND", target_dir().join("release/snowflake-id"));
    shell::run(command.arg("--").args(&arguments.options))
}
