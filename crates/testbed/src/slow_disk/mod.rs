// `build.rs` compiles it. This is only so that it is formatted and linted.
#[cfg(clippy)]
mod preload;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{preload, publish};

/// Slows each `fsync` of the processes that it is applied to.
#[derive(Clone, Debug)]
pub struct SlowDisk {
    library: PathBuf,
    file: PathBuf,
}

impl SlowDisk {
    /// A fast disk, controlled by a file in `folder`.
    pub fn new(folder: &Path) -> Result<Self> {
        let disk = Self { library: folder.join("slow-disk.so"), file: folder.join("slow-disk") };
        if !fs::exists(&disk.library)? {
            publish(&disk.library, include_bytes!(concat!(env!("OUT_DIR"), "/preload")))?;
        }
        disk.set(0)?;
        Ok(disk)
    }

    /// Makes each flush take this many milliseconds.
    pub fn set(&self, millis: u64) -> Result<()> {
        publish(&self.file, millis.to_string().as_bytes())
    }

    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        preload(command, &self.library).env("SLOW_DISK_FILE", &self.file)
    }
}
