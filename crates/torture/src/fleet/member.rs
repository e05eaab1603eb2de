//! A worker as seen from outside: its process, and the thread that records and checks its IDs.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use snowflake_id_backends::{Clock, Id, Layout, SystemClock};
use testbed::{signal, supervised, unprivileged};

use super::worker::NODES;
use crate::ledger::Ledger;

const MAX_LEAD: Duration = Duration::from_secs(2);

pub(super) struct Member {
    process: Child,
    recorder: JoinHandle<Result<Ledger>>,
    has_minted: Arc<AtomicBool>,
    pub(super) is_paused: bool,
}

impl Member {
    /// `reads` counts the times that any member has delivered IDs.
    pub(super) fn start(
        command: &mut Command,
        clock_is_true: bool,
        reads: &Arc<AtomicU64>,
    ) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = supervised(unprivileged(command), libc::SIGKILL).spawn()?;
        let ids = process.stdout.take().context("no pipe")?;
        let has_minted = Arc::new(AtomicBool::new(false));
        let (minted, reads) = (Arc::clone(&has_minted), Arc::clone(reads));
        let recorder = thread::spawn(move || {
            record(ids, clock_is_true, || {
                minted.store(true, SeqCst);
                reads.fetch_add(1, SeqCst);
            })
        });
        Ok(Self { process, recorder, has_minted, is_paused: false })
    }

    pub(super) fn is_minting(&self) -> bool {
        self.has_minted.load(SeqCst) && !self.is_paused
    }

    pub(super) fn pause(&mut self, is_paused: bool) {
        signal(self.process.id(), if is_paused { libc::SIGSTOP } else { libc::SIGCONT });
        self.is_paused = is_paused;
    }

    /// Asks it to close its generator and exit, and waits.
    pub(super) fn stop(mut self) -> Result<Ledger> {
        self.pause(false);
        drop(self.process.stdin.take());
        self.end()
    }

    pub(super) fn kill(mut self) -> Result<Ledger> {
        self.process.kill()?;
        self.end()
    }

    fn end(mut self) -> Result<Ledger> {
        let status = self.process.wait()?;
        let ledger = self.recorder.join().expect("the recorder panicked")?;
        ensure!(status.code().is_none_or(|code| code == 0), "a worker failed: see its error above");
        Ok(ledger)
    }
}

fn record(pipe: impl Read, clock_is_true: bool, delivered: impl Fn()) -> Result<Ledger> {
    let mut pipe = BufReader::with_capacity(1 << 16, pipe);
    let (mut ledger, mut last, mut bytes) = (Ledger::default(), 0, Vec::new());
    while !pipe.fill_buf()?.is_empty() {
        bytes.extend_from_slice(pipe.buffer());
        pipe.consume(pipe.buffer().len());
        let ids: Vec<_> = bytes.as_chunks().0.iter().map(|id| i64::from_le_bytes(*id)).collect();
        bytes.drain(..ids.len() * 8);
        let Some(&newest) = ids.last() else { continue };
        ensure!(
            ids[0] > last && ids.is_sorted_by(|a, b| a < b),
            "increasing: {} after {last}",
            ids[0]
        );
        let id = Id::try_from(newest)?;
        ensure!(NODES.contains(&Layout::TWITTER.node(id)?.cast_signed()), "in range: {id}");
        let is_ahead = Layout::TWITTER.timestamp(id)? > SystemClock.now() + MAX_LEAD;
        ensure!(!(is_ahead && clock_is_true), "true time: {id} is too far ahead");
        ledger.record(&ids);
        last = newest;
        delivered();
    }
    Ok(ledger)
}
