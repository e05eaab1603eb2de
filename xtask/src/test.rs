use anyhow::Result;
use testbed::Installation;

use crate::servers::Selection;
use crate::shell::{self, cargo, say};
use crate::{extension, system};

const EVERYTHING: &str = "test --workspace --exclude snowflake_id --exclude benches --all-features";
/// The test programs that start servers, which alone are run again for each further version.
const WITH_SERVERS: &str = "--test server --test stores --test convert --test docs";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Arguments for `cargo test`, such as `--test server clocks`
    #[arg(last = true)]
    cargo_arguments: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let installations = arguments.selection.installations()?;
    system::require(&[system::FAKETIME, system::OPENSSL])?;
    let staged: Vec<_> = installations.iter().map(extension::stage).collect::<Result<_>>()?;
    for (index, server) in staged.iter().enumerate() {
        // pg_upgrade is tested from the version before in the list, or from the same one.
        let older = &staged[index.saturating_sub(1)];
        say(format!("Testing on PostgreSQL {}", server.installation.major));
        let mut command = cargo(EVERYTHING);
        if index > 0 && arguments.cargo_arguments.is_empty() {
            command.args(WITH_SERVERS.split(' '));
        }
        command.env(Installation::VARIABLE, &server.installation.pg_config);
        command.env(Installation::OLDER_VARIABLE, &older.installation.pg_config);
        shell::run(command.args(&arguments.cargo_arguments))?;
    }
    Ok(())
}
