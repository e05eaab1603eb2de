//! What all of a server's connections share. A restart or a crash starts it afresh.

use std::cell::OnceCell;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use pgrx::PgSqlErrorCode;
use snowflake_id_backends::{Layout, UnixTime};
use snowflake_id_core::mint::Cursor;

use super::mark::{NodeSet, Retirement};
use super::slots::{Kind, SLOT_COUNT, Slots};
use crate::layouts;
use crate::postgres::backend::{self, PerBackend};
use crate::postgres::shared_memory::{self, Locked, ServerWide};
use crate::refusal::{Refusal, Result};

/// Raise this with any change to the structures here or to `Cursor`. A new library can be
/// installed while connections still run the old one.
const MEMORY_FORMAT: u64 = 1;

#[repr(C)]
pub(super) struct Server {
    format: u64,
    /// Counts the changes to the ledger that minters must act on.
    revision: AtomicU64,
    /// In seconds of the monotonic clock.
    pub(super) next_warning: AtomicU64,
    ledger: Locked<Ledger>,
    cursors: [Cursor; SLOT_COUNT],
}

#[repr(C)]
pub(super) struct Ledger {
    /// Names this server run, which a reset also ends. Zero until the first grant.
    pub(super) run: i64,
    /// Every cursor starts here or later: the highest mark that this run did not write.
    pub(super) floor: UnixTime,
    pub(super) highest_mark: UnixTime,
    pub(super) nodes: NodeSet,
    pub(super) retirement: Retirement,
    pub(super) slots: Slots,
}

impl Ledger {
    /// Starts a new run at the clock. Connections leave their old cursors when they see it.
    pub(super) fn restart(&mut self, run: i64, retirement: Retirement) {
        (self.run, self.retirement, self.nodes) = (run, retirement, NodeSet::default());
        (self.floor, self.highest_mark) = (UnixTime::MIN, UnixTime::MIN);
        self.slots.abandon_all();
    }
}

impl ServerWide for Server {
    fn new() -> Self {
        Self {
            format: MEMORY_FORMAT,
            revision: AtomicU64::new(0),
            next_warning: AtomicU64::new(0),
            ledger: Locked::new(Ledger {
                run: 0,
                floor: UnixTime::MIN,
                highest_mark: UnixTime::MIN,
                nodes: NodeSet::default(),
                retirement: Retirement::default(),
                slots: Slots::new(),
            }),
            cursors: std::array::from_fn(|_| Cursor::default()),
        }
    }
}

pub(crate) fn reserve_shared_memory() {
    shared_memory::reserve_if_preloading::<Server>();
}

/// A name for a run: random, positive and never zero.
pub(super) fn new_run() -> i64 {
    (RandomState::new().hash_one(std::process::id()) >> 1).cast_signed().max(1)
}

impl Server {
    pub(super) fn get() -> Result<&'static Self> {
        static SERVER: PerBackend<OnceCell<&'static Server>> = PerBackend(OnceCell::new());
        let server = *SERVER.get_or_init(shared_memory::attach);
        if server.format != MEMORY_FORMAT {
            return Err(Refusal::new(
                PgSqlErrorCode::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                "another version of snowflake_id is running in this server",
                "Restart the server to finish the upgrade.",
            ));
        }
        Ok(server)
    }

    pub(super) fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    pub(super) fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger) -> T) -> T {
        self.ledger.with(|ledger| {
            let before = (ledger.run, ledger.floor);
            let result = work(ledger);
            if (ledger.run, ledger.floor) != before {
                self.revision.fetch_add(1, Ordering::Release);
            }
            result
        })
    }

    /// The current run, which the first caller starts. Not for standbys.
    pub(super) fn run(&self, now: UnixTime, max_lead: Duration) -> i64 {
        let (run, was_promoted) = (new_run(), backend::has_changed_timeline());
        self.with_ledger(|ledger| {
            if ledger.run == 0 {
                ledger.run = run;
                if was_promoted {
                    // The old primary's last marks may be lost, but its IDs kept to the lead.
                    ledger.floor = now + max_lead;
                }
            }
            ledger.run
        })
    }

    pub(super) fn existing_cursor(&self, layout: &Layout) -> Option<&Cursor> {
        let index = self.with_ledger(|ledger| ledger.slots.find(layout.key()))?;
        Some(&self.cursors[index])
    }

    pub(super) fn cursor(&self, layout: &Layout) -> Result<&Cursor> {
        let is_same = |other: Layout| other.key() == layout.key();
        let slot_as =
            |kind| self.with_ledger(|ledger| ledger.slots.find_or_add(layout.key(), kind));
        let kind = if layouts::presets().any(is_same) { Kind::Preset } else { Kind::Unnamed };
        let index = match slot_as(kind) {
            Err(_) if layouts::named()?.into_iter().any(is_same) => slot_as(Kind::Named)?,
            slot => slot?,
        };
        Ok(&self.cursors[index])
    }
}
