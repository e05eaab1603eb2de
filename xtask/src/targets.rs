//! Compiles the library for the systems on which its tests are not run.

use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use testbed::output;

use crate::servers;
use crate::shell::{self, cargo, say, target_dir, workspace};

/// conda-forge has this Rust with all three standard libraries.
const RUST: &str = "1.96";
const DESKTOPS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];
const WASM: &str = "wasm32-unknown-unknown";
const BARE_CORE: &str = "--package snowflake-id-core --no-default-features --features serde";

pub(crate) fn run() -> Result<()> {
    let prefix = servers::cache()?.join(format!("rust-{RUST}"));
    let targets = DESKTOPS.into_iter().chain([WASM]);
    if !targets.clone().all(|target| prefix.join("lib/rustlib").join(target).exists()) {
        say(format!("Installing Rust {RUST} from conda-forge into {}", prefix.display()));
        let libraries = targets.map(|target| format!("rust-std-{target}"));
        servers::from_conda_forge(&prefix, iter::once(format!("rust={RUST}")).chain(libraries))
            .context("this needs micromamba (https://mamba.readthedocs.io)")?;
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(iter::once(prefix.join("bin")).chain(env::split_paths(&path)))?;
    let check = |what: &str, target: &str| {
        say(format!("Checking {what} for {target}"));
        let mut command = Command::new(prefix.join("bin/cargo"));
        command.args(["check", "--quiet", "--target", target]).args(what.split(' '));
        command.env("PATH", &path).env("RUSTFLAGS", "-D warnings").current_dir(workspace());
        shell::run(command.env("CARGO_TARGET_DIR", target_dir().join("targets")))
    };
    for target in DESKTOPS {
        check("--package snowflake-id-backends --features async", target)?;
    }
    check("--package snowflake-id-core", WASM)?;
    check(BARE_CORE, WASM)?;
    // That target has `std`, so a dependency could bring it in unnoticed.
    let features =
        output(&mut cargo(&format!("tree {BARE_CORE} --edges features,normal,no-proc-macro")))?;
    ensure!(!features.contains("feature \"std\""), "core needs std:\n{features}");
    Ok(())
}
