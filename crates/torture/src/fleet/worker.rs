//! A service process: it leases a node and writes each ID that it mints to standard output.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use snowflake_id_backends::{
    Builder, CachedClock, Error, FileStore, Generator, Id, PostgresStore, Rollback,
};

pub(super) const NODES: std::ops::RangeInclusive<i64> = 1..=8;
const PAUSE: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A state folder, or a connection string.
    store: String,
    on_rollback: Rollback,
    grant_seconds: u64,
    /// Decides the clock and the size of batches.
    style: usize,
}

static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

/// Runs until standard input is closed, then gives its node back.
pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    thread::spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        IS_ASKED_TO_STOP.store(true, SeqCst);
    });
    let mut generator = None;
    let mut batch = vec![Id::default(); [100, 2000, 50_000][arguments.style % 3]];
    while !IS_ASKED_TO_STOP.load(SeqCst) {
        let minted = match &generator {
            Some(generator) => mint(generator, &mut batch),
            None => build(arguments).map(|built| generator = Some(built)).map(|()| Vec::new()),
        };
        match minted {
            Ok(bytes) => io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())?,
            Err(Error::Store(_) | Error::StoreTimeout { .. } | Error::NoFreeNode { .. }) => {}
            // Time spent paused counts against the wait limit.
            Err(Error::ClockTimeout { .. }) => {}
            Err(unexpected) => return Err(unexpected.into()),
        }
        thread::sleep(PAUSE);
    }
    Ok(())
}

fn build(arguments: &Arguments) -> Result<Generator, Error> {
    let builder = match arguments.store.starts_with('/') {
        true => Builder::new(NODES, FileStore::new(&arguments.store)),
        false => Builder::new(NODES, PostgresStore::new(&arguments.store)),
    };
    let builder = if arguments.style % 2 == 1 { builder.clock(CachedClock) } else { builder };
    let builder = builder.grant_length(Duration::from_secs(arguments.grant_seconds));
    builder.on_rollback(arguments.on_rollback).max_wait(Duration::from_secs(2)).build()
}

fn mint(generator: &Generator, batch: &mut [Id]) -> Result<Vec<u8>, Error> {
    let (singles, rest) = batch.split_at_mut(40);
    let (shared, local) = singles.split_at_mut(20);
    shared.iter_mut().try_for_each(|id| generator.next_id().map(|next| *id = next))?;
    let mut handle = generator.local();
    local.iter_mut().try_for_each(|id| handle.next_id().map(|next| *id = next))?;
    generator.fill(rest)?;
    Ok(batch.iter().flat_map(|id| id.as_i64().to_le_bytes()).collect())
}
