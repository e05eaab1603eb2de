//! The order in which the state machine's results are written.

use std::time::Duration;

use snowflake_id_core::UnixTime;

use crate::history::Event;
use crate::request::{Ask, Permit, Record, Refusal, Reset};
use crate::run::Run;
use crate::server_file::ServerFile;

/// One connection's access to its database and its server.
pub trait Host {
    type Error: From<Refusal>;

    /// Runs `work` while no other connection uses the run or the file.
    fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T;

    fn read_file(&self) -> Result<ServerFile, Self::Error>;

    fn write_file(&self, file: &ServerFile) -> Result<(), Self::Error>;

    fn flush_file(&self) -> Result<(), Self::Error>;

    /// Adds `events`, then sets the mark, then makes both durable.
    fn write_record(&self, events: &[Event], mark: UnixTime) -> Result<(), Self::Error>;

    fn monotonic(&self) -> Duration;
}

/// A permit that needs no write, if there is one. It waits for nobody.
pub fn join(host: &impl Host, record: &Record, ask: &Ask) -> Option<Permit> {
    host.with_run(|run| (run.revision() == ask.revision).then(|| run.share(record, ask))?)
}

/// A permit that is durable, or `None` if the run has changed since `ask` was made.
///
/// The caller must keep other connections from writing to its database, from before it read
/// `record`. The file comes first, so that a reset knows of every mark that a database has.
pub fn renew<H: Host>(host: &H, mut record: Record, ask: &Ask) -> Result<Option<Permit>, H::Error> {
    let (started, stored) = (host.monotonic(), record.history.0.len());
    let granted = host.with_run(|run| -> Result<_, H::Error> {
        if run.revision() != ask.revision {
            return Ok(None);
        }
        let mut file = host.read_file()?;
        let granted = run.grant(&mut file, &mut record, ask)?;
        host.write_file(&file)?;
        Ok(Some(granted))
    })?;
    let Some((permit, must_flush)) = granted else { return Ok(None) };
    if must_flush {
        host.flush_file()?;
    }
    host.write_record(&record.history.0[stored..], record.mark)?;
    let took = host.monotonic().saturating_sub(started);
    host.with_run(|run| run.confirm(ask.database, &permit, must_flush, took));
    Ok(Some(permit))
}

/// Lengthens `permit` on the strength of the file alone, for when the database's record is locked.
/// Returns false if the run has changed.
pub fn stretch<H: Host>(
    host: &H,
    database: u32,
    permit: &mut Permit,
    until: UnixTime,
) -> Result<bool, H::Error> {
    let end = host.with_run(|run| -> Result<_, H::Error> {
        let mut file = host.read_file()?;
        let end = run.stretch(&mut file, permit, until);
        host.write_file(&file).map(|()| end)
    })?;
    let Some(end) = end else { return Ok(false) };
    host.flush_file()?;
    permit.grant.end = permit.grant.end.max(end);
    host.with_run(|run| run.confirm_stretch(database, permit));
    Ok(true)
}

/// Takes the server back to the clock, and returns the time until which its nodes so far are
/// retired, or `None` if no mark is ahead. The caller locks its database as for [`renew`].
pub fn reset<H: Host>(
    host: &H,
    mut record: Record,
    reset: &Reset,
) -> Result<Option<UnixTime>, H::Error> {
    let stored = record.history.0.len();
    let until = host.with_run(|run| -> Result<_, H::Error> {
        let mut file = host.read_file()?;
        let marks = file.marks;
        let Some((next, until)) =
            run.after_reset(&mut file, &mut record, reset, host.monotonic())?
        else {
            return Ok(None);
        };
        // The retirements are durable before the marks that they stand in for go down.
        host.write_file(&ServerFile { marks, ..file.clone() })?;
        host.flush_file()?;
        host.write_file(&file)?;
        *run = next;
        Ok(Some(until))
    })?;
    if until.is_some() {
        host.flush_file()?;
        host.write_record(&record.history.0[stored..], record.mark)?;
    }
    Ok(until)
}
