use anyhow::Result;
use testbed::Installation;

use crate::servers::WithOptions;
use crate::shell::{self, cargo, target_dir};
use crate::{extension, system};

pub(crate) fn run(arguments: &WithOptions) -> Result<()> {
    system::require(&[system::FAKETIME])?;
    shell::run(&mut cargo("build --release --package snowflake-id-cli"))?;
    for installation in arguments.selection.installations()? {
        let staged = extension::stage(&installation)?;
        let mut command = cargo("run --release --package torture --");
        command.env(Installation::VARIABLE, &staged.installation.pg_config);
        command.env(testbed::COMMAND_VARIABLE, target_dir().join("release/snowflake-id"));
        shell::run(command.args(&arguments.options))?;
    }
    Ok(())
}
