use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use testbed::{COMMAND_VARIABLE, Cluster};

/// Runs `script` with the server's programs and the `snowflake-id` command, and returns what it printed.
pub(crate) fn run(cluster: &Cluster, urls: &[(String, String)], script: &str) -> Result<String> {
    let mut ours = PathBuf::from(env::var_os(COMMAND_VARIABLE).context("run `cargo xtask test`")?);
    ours.pop();
    let path = env::join_paths([&ours, &cluster.installation().bin, &"/usr/bin".into()])?;
    let mut shell = Command::new("/bin/sh");
    shell
        .env_clear()
        .env("PATH", path)
        .env("DATABASE_URL", cluster.url())
        .envs(urls.iter().cloned());
    let script = format!("exec 2>&1\n{script}");
    let ended = shell.args(["-ec", &script]).current_dir(cluster.folder()).output()?;
    let printed = String::from_utf8(ended.stdout)?;
    ensure!(ended.status.success(), "{}\n{printed}", ended.status);
    Ok(printed)
}
