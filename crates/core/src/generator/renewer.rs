//! The thread that owns a generator's store, so that no caller ever runs the store's I/O.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::Shared;
use crate::{Error, Result, Scope, Store};

const FIRST_BACKOFF: Duration = Duration::from_millis(1);
const LONGEST_BACKOFF: Duration = Duration::from_millis(100);
/// An older failure says nothing about the store now.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// A release that is not made costs the next holder only a short wait.
const RELEASE_WAIT: Duration = Duration::from_secs(2);

pub(super) struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
    max_wait: Duration,
}

#[derive(Default)]
struct State {
    asked_at: Option<Instant>,
    attempts: u64,
    failure: Option<(Error, Instant)>,
    closing: bool,
    closed: bool,
}

impl Mailbox {
    pub(super) fn new(max_wait: Duration) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), max_wait }
    }

    /// Asks for a renewal without waiting for it. Fails if the store is known to be failing.
    pub(super) fn ask(&self) -> Result<()> {
        let (state, asked_at) = self.post();
        match &state.failure {
            Some((error, at)) if at.elapsed() < FAILURE_LIFETIME => Err(error.clone()),
            _ if asked_at.elapsed() > self.max_wait => Err(self.timeout()),
            _ => Ok(()),
        }
    }

    /// Waits for a renewal, and goes on asking while every node is taken.
    pub(super) fn renew(&self, limit: Duration) -> Result<()> {
        let started = Instant::now();
        let mut on_timeout = self.timeout();
        loop {
            let (state, _) = self.post();
            let before = state.attempts;
            let left = limit.saturating_sub(started.elapsed());
            let state = self.wait(state, left, |state| state.attempts > before);
            match &state.failure {
                _ if state.attempts == before => return Err(on_timeout),
                Some((busy @ Error::NoFreeNode { .. }, _)) => on_timeout = busy.clone(),
                Some((error, _)) => return Err(error.clone()),
                None => return Ok(()),
            }
        }
    }

    fn timeout(&self) -> Error {
        let limit = self.max_wait;
        Error::StoreTimeout { limit }
    }

    fn post(&self) -> (MutexGuard<'_, State>, Instant) {
        let mut state = self.lock();
        let asked_at = *state.asked_at.get_or_insert_with(|| {
            self.changed.notify_all();
            Instant::now()
        });
        (state, asked_at)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut State)) -> MutexGuard<'_, State> {
        let mut state = self.lock();
        change(&mut state);
        self.changed.notify_all();
        state
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        done: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self.changed.wait_timeout_while(state, limit, |s| !done(s));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Stops the thread and releases the node when dropped.
pub(super) struct Renewer(Arc<Shared>);

impl Renewer {
    pub(super) fn start(shared: Arc<Shared>, store: Box<dyn Store>, scope: Scope) -> Result<Self> {
        let for_thread = Arc::clone(&shared);
        thread::Builder::new()
            .name("snowflake-store".to_owned())
            .spawn(move || serve(&for_thread, store, &scope))
            .map_err(|error| Error::Store(format!("cannot start its thread: {error}")))?;
        Ok(Self(shared))
    }
}

impl Drop for Renewer {
    fn drop(&mut self) {
        // A forked child has no such thread, and the grant is its parent's.
        if self.0.process.is_current() {
            let mailbox = &self.0.mailbox;
            let state = mailbox.update(|state| state.closing = true);
            drop(mailbox.wait(state, RELEASE_WAIT, |state| state.closed));
        }
    }
}

fn serve(shared: &Shared, mut store: Box<dyn Store>, scope: &Scope) {
    let (mailbox, minter, cursor) = (&shared.mailbox, &shared.minter, &shared.cursor);
    let mut backoff = Duration::ZERO;
    loop {
        let state = mailbox.wait(mailbox.lock(), backoff, |state| state.closing);
        let has_work = |state: &State| state.closing || state.asked_at.is_some();
        if mailbox.wait(state, Duration::MAX, has_work).closing {
            break;
        }
        let outcome = minter
            .request(cursor, &*shared.clock)
            .and_then(|request| store.grant(scope, &request))
            .and_then(|grant| minter.accept(cursor, &grant));
        backoff = match outcome {
            Ok(()) => Duration::ZERO,
            Err(_) => (backoff * 2).clamp(FIRST_BACKOFF, LONGEST_BACKOFF),
        };
        drop(mailbox.update(|state| {
            state.asked_at = None;
            state.attempts += 1;
            state.failure = outcome.err().map(|error| (error, Instant::now()));
        }));
    }
    // A failed release leaves the mark higher than it has to be, which is safe.
    let _ = store.release(minter.unused_from(cursor));
    drop(store);
    drop(mailbox.update(|state| state.closed = true));
}
