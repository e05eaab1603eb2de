//! Finding, or fetching, the PostgreSQL versions that a task runs on.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use testbed::{Installation, is_root};

use crate::shell::{run, say, succeeds};
use crate::system::{self, Need};

pub(crate) const SUPPORTED: RangeInclusive<u32> = 14..=18;

#[derive(clap::Args)]
pub(crate) struct Selection {
    /// PostgreSQL versions, such as `15,18`, or `all` [default: the system's]
    #[arg(long, value_name = "VERSIONS")]
    pg: Option<String>,
    /// Use this PostgreSQL instead
    #[arg(long, value_name = "PATH", conflicts_with = "pg")]
    pg_config: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct WithOptions {
    #[command(flatten)]
    pub(crate) selection: Selection,
    /// Options for the program that the task runs; `-- --help` lists them
    #[arg(last = true)]
    pub(crate) options: Vec<String>,
}

impl Selection {
    /// The selected installations, oldest first.
    pub(crate) fn installations(&self) -> Result<Vec<Installation>> {
        match (&self.pg_config, &self.pg) {
            (Some(pg_config), _) => Ok(vec![Installation::at(pg_config)?]),
            (None, Some(versions)) => parse_versions(versions)?.into_iter().map(version).collect(),
            (None, None) => Ok(vec![system_default()?]),
        }
    }

    pub(crate) fn one(&self) -> Result<Installation> {
        let mut installations = self.installations()?;
        ensure!(installations.len() == 1, "this task takes one PostgreSQL version");
        Ok(installations.remove(0))
    }
}

fn parse_versions(text: &str) -> Result<Vec<u32>> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(SUPPORTED.collect());
    }
    let parse = |word: &str| {
        let major = word.trim().parse().ok().filter(|major| SUPPORTED.contains(major));
        major
            .with_context(|| format!("--pg takes `all` or versions in {SUPPORTED:?}, not {word:?}"))
    };
    let mut majors = text.split(',').map(parse).collect::<Result<Vec<_>>>()?;
    majors.sort_unstable();
    majors.dedup();
    Ok(majors)
}

fn with_server(pg_config: &Path) -> Option<Installation> {
    let installation = Installation::at(pg_config).ok()?;
    let is_usable =
        SUPPORTED.contains(&installation.major) && installation.bin.join("initdb").exists();
    is_usable.then_some(installation)
}

fn from_debian(major: u32) -> Option<Installation> {
    with_server(Path::new(&format!("/usr/lib/postgresql/{major}/bin/pg_config")))
}

fn is_in_apt(major: u32) -> bool {
    system::describe(&format!("postgresql-{major}")).is_some()
}

fn system_default() -> Result<Installation> {
    let installed = || {
        let on_path = || with_server(Path::new("pg_config"));
        SUPPORTED.rev().find_map(from_debian).or_else(on_path)
    };
    if installed().is_none() {
        let major = SUPPORTED.rev().find(|major| is_in_apt(*major));
        install_server(major, &|| installed().is_some())?;
    }
    installed().context("no PostgreSQL from 14 to 18 was found")
}

fn install_server(major: Option<u32>, is_met: &dyn Fn() -> bool) -> Result<()> {
    let for_apt = match major {
        Some(major) => format!("postgresql-{major} postgresql-server-dev-{major}"),
        None => "postgresql postgresql-server-dev-all".to_owned(),
    };
    let for_dnf = "postgresql-server postgresql-server-devel postgresql-contrib postgresql-upgrade";
    system::require(&[Need {
        what: "a PostgreSQL server and its headers",
        is_met,
        packages: [&for_apt, for_dnf, "postgresql"],
    }])
}

fn version(major: u32) -> Result<Installation> {
    let prefix = cache()?.join(format!("postgresql-{major}"));
    let installed = || from_debian(major).or_else(|| with_server(&prefix.join("bin/pg_config")));
    if let Some(installation) = installed() {
        return Ok(installation);
    }
    if is_in_apt(major) {
        install_server(Some(major), &|| installed().is_some())?;
    } else {
        ensure!(
            succeeds("micromamba", &["--version"]),
            "PostgreSQL {major} is not among this system's packages. Install micromamba \
             (https://mamba.readthedocs.io) to get it from conda-forge, or pass --pg-config"
        );
        say(format!(
            "Missing: PostgreSQL {major}. Installing it from conda-forge into {}",
            prefix.display()
        ));
        from_conda_forge(&prefix, [format!("postgresql={major}")])?;
    }
    installed().with_context(|| format!("PostgreSQL {major} was installed, but does not run"))
}

/// Installs `packages` into a new environment at `prefix`.
pub(crate) fn from_conda_forge(
    prefix: &Path,
    packages: impl IntoIterator<Item = String>,
) -> Result<()> {
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
    run(create.arg(prefix).args(packages).stdout(io::stderr()))
}

/// Root's servers run as `nobody`, who cannot read root's home.
pub(crate) fn cache() -> Result<PathBuf> {
    if is_root() {
        return Ok("/var/cache/snowflake-id".into());
    }
    Ok(env::home_dir().context("there is no home folder")?.join(".cache/snowflake-id"))
}
