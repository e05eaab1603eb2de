use std::fs;
use std::io::{self, BufRead, BufReader, Lines, PipeReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Context, Result, bail};
use regex::Regex;
use testbed::Cluster;

const END: &str = "end-of-the-block";

/// One `psql` session, with its results and its errors in the order that a reader sees them.
pub(crate) struct Psql {
    process: Child,
    printed: Lines<BufReader<PipeReader>>,
    script: PathBuf,
}

impl Psql {
    pub(crate) fn connect(cluster: &Cluster) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = cluster.command("psql");
        command.args(["--no-psqlrc", "--quiet", "--set=SHOW_CONTEXT=never"]);
        let process = command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
        Ok(Self {
            process: process.spawn()?,
            printed: BufReader::new(reader).lines(),
            script: cluster.folder().join("block.sql"),
        })
    }

    pub(crate) fn run(&mut self, script: &str) -> Result<String> {
        // From a file, so that an unclosed quote cannot swallow the end marker.
        fs::write(&self.script, script)?;
        fs::set_permissions(&self.script, fs::Permissions::from_mode(0o644))?;
        let input = self.process.stdin.as_mut().context("psql has no input")?;
        writeln!(input, "\\include block.sql\n\\echo {END}")?;
        let position = Regex::new(r"^psql:block\.sql:\d+: ")?;
        let mut printed = String::new();
        for line in &mut self.printed {
            match line? {
                line if line == END => return Ok(printed),
                line => printed += &format!("{}\n", position.replace(&line, "")),
            }
        }
        bail!("psql ended:\n{printed}")
    }
}

impl Drop for Psql {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
