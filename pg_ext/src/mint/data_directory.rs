//! The server's identity and its state file, which both come from its data directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::SystemTime;

use pgrx::{PgLogLevel, PgSqlErrorCode};
use server_state::{Identity, ServerFile};

use crate::postgres::backend;
use crate::refusal::{Refusal, Result};

/// A backend's working directory is the data directory.
const STATE_FILE: &str = "snowflake_id.state";
/// `initdb` writes this once, so only a copy gives it another inode and birth time.
const FIRST_FILE: &str = "PG_VERSION";

/// The identity and the timeline, which is 0 on a standby.
pub(crate) fn identity() -> Result<(Identity, u32)> {
    let file = fs::metadata(FIRST_FILE).map_err(failed("look at", FIRST_FILE))?;
    let born = file.created().ok().and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
    let timeline = backend::timeline().unwrap_or(0);
    let facts = format!(
        "{} {timeline} {} {} {} {}",
        backend::system_identifier(),
        gethostname::gethostname().display(),
        backend::data_directory().display(),
        file.ino(),
        born.unwrap_or_default().as_nanos(),
    );
    Ok((Identity::of(&facts), timeline))
}

pub(super) fn read() -> Result<ServerFile> {
    let bytes = match fs::read(STATE_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(failed("read", STATE_FILE))?,
    };
    let (file, damaged) = ServerFile::parse(&String::from_utf8_lossy(&bytes))?;
    if damaged > 0 {
        let news = format!("snowflake_id: left out {damaged} damaged lines of {STATE_FILE}");
        let hint = "Each database's own mark still keeps its IDs unique.";
        Refusal::new(PgSqlErrorCode::ERRCODE_DATA_CORRUPTED, news, hint)
            .report_at(PgLogLevel::LOG)
            .send();
    }
    Ok(file)
}

pub(super) fn write(state: &ServerFile) -> Result<()> {
    let text = state.to_text();
    let write = || {
        let file = File::options().write(true).create(true).truncate(false).open(STATE_FILE)?;
        file.write_all_at(text.as_bytes(), 0)?;
        if file.metadata()?.len() > text.len() as u64 {
            file.set_len(text.len() as u64)?;
        }
        Ok(())
    };
    write().map_err(failed("write", STATE_FILE))
}

/// `is_new` also flushes the file's name.
pub(super) fn flush(is_new: bool) -> Result<()> {
    let flush = || {
        File::open(STATE_FILE)?.sync_data()?;
        if is_new { File::open(".")?.sync_all() } else { Ok(()) }
    };
    if backend::flushes_to_disk() { flush().map_err(failed("flush", STATE_FILE)) } else { Ok(()) }
}

fn failed(action: &'static str, file: &'static str) -> impl Fn(io::Error) -> Refusal {
    move |error| {
        Refusal::new(
            PgSqlErrorCode::ERRCODE_IO_ERROR,
            format!("cannot {action} {file} in the data directory: {error}"),
            "Check the disk's free space and the file's owner.",
        )
    }
}
