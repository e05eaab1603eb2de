//! What all of a server's connections share. A restart or a crash starts it afresh.

use std::cell::{Cell, OnceCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use server_state::{Identity, Run};
use snowflake_id_backends::{Clock, UnixTime};
use snowflake_id_core::mint::Cursor;

use super::cursors::{self, Cursors, Key, Slot};
use super::data_directory;
use crate::postgres::backend::PerBackend;
use crate::postgres::clock::StatementClock;
use crate::postgres::guc;
use crate::postgres::shared_memory::{self, Locked};
use crate::refusal::Result;
use crate::settings;

/// Raise this with any change to the structures here, to `Run` or to `Cursor`. A new library can
/// be installed while connections still run the old one.
const MEMORY_FORMAT: u64 = 2;

#[derive(Default)]
#[repr(C)]
pub(super) struct Shared {
    /// A copy of the run's revision, for the hot path.
    revision: AtomicU64,
    /// In seconds of the monotonic clock.
    pub(super) next_clock_warning: AtomicU64,
    pub(super) has_warned_of_copy: AtomicBool,
    pub(super) has_flushed_file: AtomicBool,
    /// The run starts with the first ID.
    state: Locked<(Option<Run>, Cursors)>,
}

#[derive(Clone, Copy)]
pub(super) struct Server {
    pub(super) shared: &'static Shared,
    slots: &'static [Slot],
}

/// The run as a connection finds it.
pub(super) struct Joined {
    pub(super) identity: Identity,
    pub(super) node_setting: String,
    pub(super) revision: u64,
}

impl Server {
    pub(super) fn get() -> Result<Self> {
        static SERVER: PerBackend<OnceCell<Server>> = PerBackend(OnceCell::new());
        if let Some(server) = SERVER.get() {
            return Ok(*server);
        }
        let (shared, slots) = shared_memory::attach(MEMORY_FORMAT, cursors::slot_count())?;
        Ok(*SERVER.get_or_init(|| Self { shared, slots }))
    }

    /// Whether nothing has changed since `revision`. Asked after taking an ID, a yes shows that the
    /// ID was taken before any cursor was lifted for a change.
    #[inline(always)]
    pub(super) fn is_at(self, revision: u64) -> bool {
        fence(Ordering::Acquire);
        self.shared.revision.load(Ordering::Relaxed) == revision
    }

    /// Starts the run if nobody has, and passes on this connection's node setting if it is news.
    pub(super) fn join(self, lead_limit: UnixTime) -> Result<Joined> {
        // Once for each reload: two connections can read different files, and would take turns.
        static OFFERED_AT: PerBackend<Cell<Option<u64>>> = PerBackend(Cell::new(None));
        let setting = settings::node_text()?;
        self.locked(|(run, _)| {
            let run = match run {
                Some(run) => run,
                None => run.insert(start(&setting, lead_limit)?),
            };
            let reloads = Some(settings::reloads());
            if !guc::is_reload_pending() && OFFERED_AT.replace(reloads) != reloads {
                run.offer_setting(&setting, StatementClock.monotonic());
            }
            let node_setting = run.setting().to_owned();
            Ok(Joined { identity: run.server(), node_setting, revision: run.revision() })
        })
    }

    /// A private copy of the run as [`Server::join`] would leave it.
    pub(super) fn rehearsal(self, setting: &str, lead_limit: UnixTime) -> Result<Run> {
        let run = self.locked(|(run, _)| run.clone());
        let mut run = run.map_or_else(|| start(setting, lead_limit), Ok)?;
        run.offer_setting(setting, StatementClock.monotonic());
        Ok(run)
    }

    /// Only after [`Server::join`].
    pub(super) fn with_run<T>(self, work: impl FnOnce(&mut Run) -> T) -> T {
        self.locked(|(run, _)| work(run.as_mut().expect("the run has started")))
    }

    /// See [`Cursors::pin`].
    pub(super) fn pin(self, key: Key, place: usize) -> (&'static Cursor, UnixTime) {
        self.locked(|(run, cursors)| {
            let marks = run.as_ref().expect("the run has started").marks();
            cursors.pin(self.slots, (key, place), marks)
        })
    }

    /// Looks at the cursor for `key`, if there is one.
    pub(super) fn inspect<T>(self, key: Key, look: impl FnOnce(&Cursor) -> T) -> Option<T> {
        self.locked(|(_, cursors)| {
            cursors.find(self.slots, key).map(|(index, _)| look(self.slots[index].cursor()))
        })
    }

    fn locked<T>(self, work: impl FnOnce(&mut (Option<Run>, Cursors)) -> T) -> T {
        let result = self.shared.state.with(|state| {
            let result = work(state);
            let revision = state.0.as_ref().map_or(0, Run::revision);
            if self.shared.revision.load(Ordering::Relaxed) != revision {
                self.shared.revision.store(revision, Ordering::Relaxed);
            }
            result
        });
        // Pairs with `is_at`, through the cursor that this connection goes on to lift.
        fence(Ordering::Release);
        result
    }
}

fn start(setting: &str, lead_limit: UnixTime) -> Result<Run> {
    Ok(Run::start(data_directory::identity()?, &data_directory::read()?, setting, lead_limit))
}
