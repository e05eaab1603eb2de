//! Compiles the library that `SlowDisk` preloads.

use std::env;
use std::process::Command;

const SOURCE: &str = "src/slow_disk/preload.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", SOURCE]);
    let status = rustc.arg("-o").arg(std::path::Path::new(&variable("OUT_DIR")).join("preload"));
    assert!(status.status().is_ok_and(|status| status.success()), "cannot compile {SOURCE}");
}
