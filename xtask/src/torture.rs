use anyhow::Result;
use testbed::Installation;

use crate::servers::WithOptions;
use crate::shell::{self, cargo};
use crate::{extension, system};

pub(crate) fn run(arguments: &WithOptions) -> Result<()> {
    system::require(&[system::FAKETIME])?;
    for installation in arguments.selection.installations()? {
        let staged = extension::stage(&installation)?;
        let mut command = cargo("run --release --package torture --");
        command.env(Installation::VARIABLE, &staged.installation.pg_config);
        shell::run(command.args(&arguments.options))?;
    }
    Ok(())
}
