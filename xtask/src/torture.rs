use anyhow::Result;
use testbed::Installation;

use crate::servers::Selection;
use crate::shell::{self, cargo};
use crate::{extension, system};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Options for the run, such as `--faults 200 --seed 7`; see `-- --help`
    #[arg(last = true)]
    options: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    system::require(&[system::FAKETIME])?;
    for installation in arguments.selection.installations()? {
        let staged = extension::stage(&installation)?;
        let mut command = cargo("run --release --package torture --");
        command.env(Installation::VARIABLE, &staged.installation.pg_config);
        shell::run(command.args(&arguments.options))?;
    }
    Ok(())
}
