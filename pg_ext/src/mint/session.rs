//! One connection's minting in one layout.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::time::Duration;

use snowflake_id_backends::{Clock, Error, Id, Layout, UnixTime};
use snowflake_id_core::mint::{Block, Cursor, Minter};

use super::server::Server;
use super::{health, mark, subscriber};
use crate::postgres::backend::{self, Listener, PerBackend};
use crate::postgres::clock::StatementClock;
use crate::refusal::Result;
use crate::{layouts, settings};

/// Counts transactions and reloads. The hot path is only for a session that has been checked in
/// the current turn, which is how a restored mark, a reset or a new setting takes effect.
static TURN: PerBackend<Cell<u64>> = PerBackend(Cell::new(1));
static SETTINGS_VERSION: PerBackend<Cell<u64>> = PerBackend(Cell::new(0));
static DEFAULT: PerBackend<OnceCell<&'static Session>> = PerBackend(OnceCell::new());

pub(crate) fn settings_changed() {
    SETTINGS_VERSION.update(|version| version + 1);
    TURN.update(|turn| turn + 1);
}

struct Events;

impl Listener for Events {
    fn transaction_ends() {
        StatementClock.release();
        TURN.update(|turn| turn + 1);
    }

    fn subscription_changes() {
        subscriber::subscription_changed();
    }

    fn table_changes() {
        subscriber::table_changed();
    }
}

pub(crate) struct Session {
    checked_in: Cell<u64>,
    holder: RefCell<Option<Holder>>,
    layout: Layout,
}

/// A minter built for one set of settings and one server run.
struct Holder {
    minter: Minter,
    cursor: &'static Cursor,
    server: &'static Server,
    node: Option<u64>,
    settings_version: u64,
    run: i64,
    /// The ledger's revision and the database's mark as of the last grant.
    granted_at: Cell<(u64, UnixTime)>,
}

impl Session {
    /// The session for a stored `snowflake_layout`. It lasts as long as the connection.
    pub(crate) fn of(stored: &[u8]) -> Result<&'static Self> {
        type Sessions = RefCell<BTreeMap<Vec<u8>, &'static Session>>;
        static SESSIONS: PerBackend<Sessions> = PerBackend(RefCell::new(BTreeMap::new()));
        if let Some(session) = SESSIONS.borrow().get(stored) {
            return Ok(session);
        }
        let layout = layouts::stored(stored)?;
        if SESSIONS.borrow().is_empty() {
            backend::listen::<Events>();
        }
        let session = Box::leak(Box::new(Self {
            checked_in: Cell::new(0),
            holder: RefCell::new(None),
            layout,
        }));
        SESSIONS.borrow_mut().insert(stored.to_vec(), session);
        Ok(session)
    }

    pub(crate) fn of_default_layout() -> Result<&'static Self> {
        if let Some(session) = Self::existing_default() {
            return Ok(session);
        }
        let session = Self::of(Layout::default().to_string().as_bytes())?;
        Ok(DEFAULT.get_or_init(|| session))
    }

    #[inline]
    pub(crate) fn existing_default() -> Option<&'static Self> {
        DEFAULT.get().copied()
    }

    /// The hot path. It cannot panic or raise an error.
    #[inline(always)]
    pub(crate) fn quick_id(&self) -> Option<Id> {
        self.quickly(|holder, recent| holder.minter.quick_id(holder.cursor, recent))
    }

    #[inline(always)]
    fn quickly<T>(&self, mint: impl FnOnce(&Holder, UnixTime) -> Option<T>) -> Option<T> {
        if self.checked_in.get() != TURN.get() || backend::is_read_only() {
            return None;
        }
        let recent = StatementClock.quick_reading()?;
        // SAFETY: `mint` cannot reach the cell. A guard would write to it twice on each call.
        #[allow(unsafe_code)]
        let holder = unsafe { self.holder.try_borrow_unguarded() };
        mint(holder.ok()?.as_ref()?, recent)
    }

    pub(crate) fn next_id(&self) -> Result<Id> {
        self.with_holder(c"snowflake_next()", |holder| holder.claim(1)).map(Block::first)
    }

    pub(crate) fn fill(&self, mut ids: &mut [Id]) -> Result<()> {
        while !ids.is_empty() {
            backend::check_for_interrupts();
            let count = ids.len() as u64;
            let block = match self
                .quickly(|holder, recent| holder.minter.quick_block(holder.cursor, recent, count))
            {
                Some(block) => block,
                None => {
                    self.with_holder(c"snowflake_next_batch()", |holder| holder.claim(count))?
                }
            };
            ids = block.write_to(ids);
        }
        Ok(())
    }

    /// Makes every later ID of this server greater than `id`, durably for this database.
    pub(crate) fn advance_past(&self, id: Id) -> Result<()> {
        let floor = self.layout.timestamp(id)? + Duration::from_micros(1);
        let next_tick = floor + self.layout.tick();
        self.layout.compose(next_tick, 0, 0)?;
        self.with_holder(c"snowflake_advance()", |holder| holder.renew(floor))
    }

    /// Runs `work` on an up-to-date holder. It returns `None` if a reset got in between.
    fn with_holder<T>(
        &self,
        function: &CStr,
        mut work: impl FnMut(&Holder) -> Result<Option<T>>,
    ) -> Result<T> {
        backend::require_writable(function);
        self.checked_in.set(0);
        StatementClock.hold_if_busy();
        let mut slot = self.holder.borrow_mut();
        loop {
            let holder = match slot.take() {
                Some(holder) if holder.settings_version == SETTINGS_VERSION.get() => holder,
                _ => Holder::new(self.layout)?,
            };
            let holder = slot.insert(holder);
            if holder.catch_up()?.is_some()
                && let Some(result) = work(holder)?
            {
                self.checked_in.set(TURN.get());
                return Ok(result);
            }
            *slot = None;
        }
    }
}

impl Holder {
    fn new(layout: Layout) -> Result<Self> {
        let (node, rules) = (settings::node(&layout)?, settings::rules(&layout)?);
        let now = StatementClock.now();
        // A layout that cannot mint must not take a slot, nor a wild clock start the run.
        layout.compose(now, 0, 0)?;
        let server = Server::get()?;
        Ok(Self {
            // The run first: a cursor that is newer than it is noticed, and an older one would not be.
            run: server.run(now, rules.max_lead),
            cursor: server.cursor(&layout)?,
            minter: Minter::new(layout, rules)?,
            server,
            node,
            settings_version: SETTINGS_VERSION.get(),
            granted_at: Cell::new((0, UnixTime::MIN)),
        })
    }

    /// Takes in whatever others have done since the last grant.
    fn catch_up(&self) -> Result<Option<()>> {
        let mark = mark::peek()?;
        if self.node.is_none() {
            subscriber::check()?;
        }
        if self.granted_at.get() == (self.server.revision(), mark) {
            return Ok(Some(()));
        }
        self.renew(UnixTime::MIN)
    }

    fn claim(&self, count: u64) -> Result<Option<Block>> {
        let mut was_reset = false;
        let claimed = self.minter.claim(self.cursor, &StatementClock, count, |_| {
            let renewed = self.renew(UnixTime::MIN).unwrap_or_else(|refusal| refusal.raise());
            was_reset = renewed.is_none();
            renewed.ok_or_else(|| Error::Store("the server was reset".into()))
        });
        if was_reset {
            return Ok(None);
        }
        health::warn_if_behind(self.server, self.cursor, self.minter.layout());
        Ok(Some(claimed?))
    }

    fn renew(&self, floor: UnixTime) -> Result<Option<()>> {
        let wanted = self.minter.request(self.cursor, &StatementClock)?;
        // The mark may have been lost with the extension, while this minter still holds its grant.
        let (_, held) = self.granted_at.get();
        let request = mark::Request {
            node: self.node.unwrap_or(0),
            now: StatementClock.now(),
            needed: wanted.needed.max(held - Duration::from_micros(1)),
            until: wanted.until.max(held),
            floor,
        };
        let revision = self.server.revision();
        let Some(grant) = mark::grant(self.server, &request, self.run)? else {
            return Ok(None);
        };
        self.minter.accept(self.cursor, &grant)?;
        self.granted_at.set((revision, grant.end));
        Ok(Some(()))
    }
}
