use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::output;

/// A PostgreSQL installation, as its `pg_config` describes it.
#[derive(Clone, Debug)]
pub struct Installation {
    pub major: u32,
    pub pg_config: PathBuf,
    pub bin: PathBuf,
    pub lib: PathBuf,
    pub share: PathBuf,
    pub server_headers: PathBuf,
}

impl Installation {
    /// Holds the `pg_config` of the server to test.
    pub const VARIABLE: &str = "SNOWFLAKE_ID_PG_CONFIG";
    /// Holds the `pg_config` of an older server, to upgrade from.
    pub const OLDER_VARIABLE: &str = "SNOWFLAKE_ID_OLDER_PG_CONFIG";

    pub fn at(pg_config: &Path) -> Result<Self> {
        let ask = |flag| output(Command::new(pg_config).arg(flag));
        let version = ask("--version")?;
        let mut numbers = version.split(|c: char| !c.is_ascii_digit());
        let major = numbers.find_map(|number| number.parse().ok());
        let bin = PathBuf::from(ask("--bindir")?);
        Ok(Self {
            major: major.with_context(|| format!("no version in {version:?}"))?,
            pg_config: bin.join("pg_config"),
            bin,
            lib: ask("--pkglibdir")?.into(),
            share: ask("--sharedir")?.into(),
            server_headers: ask("--includedir-server")?.into(),
        })
    }

    /// The installation that `cargo xtask` has prepared and named in `variable`.
    pub fn from_variable(variable: &str) -> Result<Self> {
        let pg_config = env::var_os(variable)
            .with_context(|| format!("{variable} is not set: run this through `cargo xtask`"))?;
        Self::at(Path::new(&pg_config))
    }

    /// A private view of this installation under `root`, to which an extension can be added
    /// without touching the original.
    ///
    /// PostgreSQL finds its folders relative to its real executable, so the programs that look are
    /// copied and everything else is linked.
    pub fn overlay(&self, root: &Path) -> Result<Self> {
        let mirror = |folder: &Path| -> Result<PathBuf> {
            let copy = root.join(folder.strip_prefix("/")?);
            if copy.is_symlink() {
                fs::remove_file(&copy)?;
            }
            fs::create_dir_all(&copy)?;
            for folder in copy.ancestors().take_while(|folder| folder.starts_with(root)) {
                fs::set_permissions(folder, fs::Permissions::from_mode(0o755))?;
            }
            for entry in fs::read_dir(folder)? {
                let (source, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
                match &*name.to_string_lossy() {
                    name if name.starts_with("snowflake_id") => {}
                    "postgres" | "pg_ctl" | "pg_config" => {
                        fs::copy(source, copy.join(name))?;
                    }
                    _ => symlink(source, copy.join(name))?,
                }
            }
            Ok(copy)
        };
        mirror(&self.lib)?;
        mirror(&self.share)?;
        mirror(&self.share.join("extension"))?;
        let overlay = Self::at(&mirror(&self.bin)?.join("pg_config"))?;
        let has_moved = overlay.lib.starts_with(root) && overlay.share.starts_with(root);
        ensure!(has_moved, "the PostgreSQL in {:?} cannot run from a copy: use --pg", self.bin);
        Ok(overlay)
    }
}
