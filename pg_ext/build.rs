//! Writes each script of `sql/upgrade` to `sql`, where both ways of packaging look for it, with the
//! files that it shares with the install script filled in.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

fn main() -> io::Result<()> {
    let folder = Path::new("sql/upgrade");
    println!("cargo::rerun-if-changed=sql/upgrade\ncargo::rerun-if-changed=sql/install");
    for source in fs::read_dir(folder)? {
        let source = source?;
        let mut script = String::new();
        for line in fs::read_to_string(source.path())?.lines() {
            match line.strip_prefix("\\ir ") {
                Some(file) => script += &fs::read_to_string(folder.join(file))?,
                None => script += line,
            }
            script.push('\n');
        }
        let path = format!("sql/snowflake_id--{}", source.file_name().display());
        let mut file = File::create(&path)?;
        file.write_all(script.as_bytes())?;
        // Dated as its source, so that cargo runs this again if the file goes, but not for writing it.
        file.set_modified(source.metadata()?.modified()?)?;
        println!("cargo::rerun-if-changed={path}");
    }
    Ok(())
}
