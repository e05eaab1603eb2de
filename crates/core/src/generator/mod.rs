mod local;
mod renewer;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

pub use local::LocalGenerator;
use renewer::{Mailbox, Renewer};

use crate::fork::Process;
use crate::mint::{Block, Cursor, Minter, Status, Step};
use crate::{Clock, Error, Id, Layout, Node, Result, Rules, Scope, Store, UnixTime};

/// How long a caller that must not block is told to give the store.
const STORE_PAUSE: Duration = Duration::from_millis(1);

/// Mints unique, increasing IDs for any number of threads. Clones are cheap and share one node.
///
/// A background thread renews the grant while IDs are being drawn. Dropping the last clone gives
/// the node and its unused time back. In a forked child every call returns [`Error::Forked`].
#[derive(Clone)]
pub struct Generator {
    shared: Arc<Shared>,
    _renewer: Arc<Renewer>,
}

struct Shared {
    cursor: Cursor,
    minter: Minter,
    clock: Arc<dyn Clock>,
    clock_cell: Option<&'static AtomicI64>,
    process: Process,
    mailbox: Mailbox,
}

/// The outcome of a call that does not block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The ID.
    Ready(Id),
    /// No ID is free yet. Sleep for this long, then ask again.
    Wait(Duration),
}

impl Generator {
    /// Takes a node from `store`, waiting up to `rules.max_wait` for one to come free.
    ///
    /// `snowflake_id_backends::Builder` calls this with ready-made parts.
    pub fn new(
        layout: Layout,
        node: &Node,
        store: Box<dyn Store>,
        clock: Arc<dyn Clock>,
        mut rules: Rules,
    ) -> Result<Self> {
        let scope = Scope { layout: layout.key(), nodes: node.resolve(&layout)? };
        if !store.is_durable() {
            rules.max_lead = Duration::ZERO;
        }
        let max_wait = rules.max_wait;
        let shared = Arc::new(Shared {
            cursor: Cursor::default(),
            minter: Minter::new(layout, rules)?,
            clock_cell: clock.cell(),
            clock,
            process: Process::current(),
            mailbox: Mailbox::new(max_wait),
        });
        let renewer = Renewer::start(Arc::clone(&shared), store, scope)?;
        shared.mailbox.renew(max_wait)?;
        Ok(Self { shared, _renewer: Arc::new(renewer) })
    }

    /// The next ID. It blocks, for `max_wait` at most, only when the lead or the grant has run out.
    #[inline]
    pub fn next_id(&self) -> Result<Id> {
        match self.shared.quick_id() {
            Some(id) => Ok(id),
            None => self.shared.claim(1).map(Block::first),
        }
    }

    /// The next ID, or how long to wait for it. It never blocks on the clock or the store.
    #[inline]
    pub fn try_next_id(&self) -> Result<Attempt> {
        if let Some(id) = self.shared.quick_id() {
            return Ok(Attempt::Ready(id));
        }
        Ok(match self.shared.try_claim(Minter::try_claim, 1)? {
            Ok(block) => Attempt::Ready(block.first()),
            Err(pause) => Attempt::Wait(pause),
        })
    }

    /// Fills `ids` with increasing IDs. After an error, use none of them.
    pub fn fill(&self, mut ids: &mut [Id]) -> Result<()> {
        while !ids.is_empty() {
            ids = self.shared.block(ids.len() as u64)?.write_to(ids);
        }
        Ok(())
    }

    /// Up to `count` IDs that the current tick has left over, if any. It neither blocks nor runs
    /// ahead of the clock, which is what a prefetcher needs.
    pub fn spare_ids(&self, count: u64) -> Result<impl Iterator<Item = Id> + use<>> {
        let block = self.shared.try_claim(Minter::try_claim_spare, count)?.ok();
        Ok(block.into_iter().flatten().take(count as usize))
    }

    /// A handle for one thread, which mints on this generator's node without contention.
    pub fn local(&self) -> LocalGenerator {
        LocalGenerator::new(self.clone())
    }

    /// The layout of the IDs.
    #[inline]
    pub fn layout(&self) -> &Layout {
        self.shared.minter.layout()
    }

    /// A cheap reading of the generator's clock, or [`Error::Forked`].
    #[inline]
    pub fn recent_time(&self) -> Result<UnixTime> {
        self.shared.check_process()?;
        Ok(self.shared.clock.recent())
    }

    /// The lead, the clock gap and the counters.
    pub fn status(&self) -> Status {
        let Shared { cursor, clock, .. } = &*self.shared;
        cursor.status(self.layout(), || clock.now())
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Generator");
        fields.field("layout", self.layout()).finish_non_exhaustive()
    }
}

impl Shared {
    /// The reading for a hot path, or `None` in a forked child.
    #[inline]
    fn recent(&self) -> Option<UnixTime> {
        self.process.is_current().then(|| match self.clock_cell {
            Some(cell) => UnixTime::from_micros(cell.load(Relaxed)),
            None => self.clock.recent(),
        })
    }

    #[inline]
    fn check_process(&self) -> Result<()> {
        if self.process.is_current() { Ok(()) } else { Err(Error::Forked) }
    }

    #[inline]
    fn quick_id(&self) -> Option<Id> {
        self.minter.quick_id(&self.cursor, self.recent()?)
    }

    #[inline]
    fn block(&self, count: u64) -> Result<Block> {
        let quick = |recent| self.minter.quick_block(&self.cursor, recent, count);
        match self.recent().and_then(quick) {
            Some(block) => Ok(block),
            None => self.claim(count),
        }
    }

    #[cold]
    fn claim(&self, count: u64) -> Result<Block> {
        self.check_process()?;
        let renew = |time_left| self.mailbox.renew(time_left);
        let block = self.minter.claim(&self.cursor, &*self.clock, count, renew)?;
        self.renew_early();
        Ok(block)
    }

    #[cold]
    fn try_claim(
        &self,
        claim: fn(&Minter, &Cursor, &dyn Clock, u64) -> Result<Step>,
        count: u64,
    ) -> Result<Result<Block, Duration>> {
        self.check_process()?;
        Ok(match claim(&self.minter, &self.cursor, &*self.clock, count)? {
            Step::Ready(block) => {
                self.renew_early();
                Ok(block)
            }
            Step::Exhausted(pause) | Step::Behind(pause) => Err(pause),
            Step::NeedsGrant => {
                self.mailbox.ask()?;
                Err(STORE_PAUSE)
            }
        })
    }

    fn renew_early(&self) {
        if self.minter.renewal_is_due(&self.cursor) {
            // A failing store is the caller's concern only once the grant has run out.
            let _ = self.mailbox.ask();
        }
    }
}
