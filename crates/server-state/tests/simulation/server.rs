//! A server's disk and shared memory, and the [`Host`] that a connection reaches them through.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use server_state::{Event, History, Host, Identity, Kind, Lane, Record, Refusal, Run, ServerFile};
use snowflake_id_core::mint::Cursor;
use snowflake_id_core::{Clock, Id, ManualClock, UnixTime};

/// What has been written, and what of it would outlive a power cut.
#[derive(Clone)]
pub(crate) struct Stored<T> {
    pub(crate) written: T,
    pub(crate) flushed: T,
}

impl<T: Clone> Stored<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { written: value.clone(), flushed: value }
    }

    pub(crate) fn flush(&mut self) {
        self.flushed = self.written.clone();
    }

    pub(crate) fn lose(&mut self) {
        self.written = self.flushed.clone();
    }
}

#[derive(Clone)]
pub(crate) struct Database {
    pub(crate) record: Stored<Record>,
    /// Every ID that this database or its originals have returned, for each layout.
    pub(crate) ids: [HashSet<Id>; 2],
    /// The ID that the next one must exceed.
    pub(crate) highest: [Option<Id>; 2],
    /// Whether a connection is writing the record.
    pub(crate) is_locked: bool,
}

impl Database {
    pub(crate) fn new(server: Identity) -> Self {
        let mark = UnixTime::from_micros(0);
        let installed = Event { step: 1, server, kind: Kind::Installed, node: -1, mark };
        let record = Record { mark, history: History(vec![installed]), keeps_history: true };
        let (ids, highest) = Default::default();
        Self { record: Stored::new(record), ids, highest, is_locked: false }
    }
}

pub(crate) type CursorKey = (usize, (u64, Lane));

pub(crate) struct Server {
    pub(crate) identity: (Identity, u32),
    pub(crate) clock: ManualClock,
    pub(crate) setting: RefCell<String>,
    pub(crate) flush_time: Cell<Duration>,
    pub(crate) file: RefCell<Stored<String>>,
    pub(crate) databases: RefCell<Vec<Database>>,
    pub(crate) run: RefCell<Option<Run>>,
    pub(crate) cursors: RefCell<HashMap<CursorKey, Rc<Cursor>>>,
    /// Every ID of all its databases.
    pub(crate) ids: RefCell<[HashSet<Id>; 2]>,
}

#[derive(Debug)]
pub(crate) enum Stop {
    /// The server, or only this statement, has ended in the middle of a write.
    Interrupted,
    Refused(Refusal),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(crate) struct Access<'a> {
    pub(crate) server: &'a Server,
    pub(crate) database: usize,
    /// Called before each write. It says whether the run's lock is held.
    pub(crate) before_write: &'a dyn Fn(bool) -> Result<(), Stop>,
}

impl Access<'_> {
    fn pause(&self) -> Result<(), Stop> {
        let holds_run = self.server.run.try_borrow_mut().is_err();
        (self.before_write)(holds_run)
    }

    fn change(&self, change: impl FnOnce(&mut Stored<Record>)) -> Result<(), Stop> {
        self.pause()?;
        change(&mut self.server.databases.borrow_mut()[self.database].record);
        Ok(())
    }

    pub(crate) fn record(&self) -> Record {
        self.server.databases.borrow()[self.database].record.written.clone()
    }
}

impl Host for Access<'_> {
    type Error = Stop;

    fn with_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T {
        work(self.server.run.borrow_mut().as_mut().unwrap())
    }

    fn read_file(&self) -> Result<ServerFile, Stop> {
        let (file, damaged) = ServerFile::parse(&self.server.file.borrow().written)?;
        assert_eq!(damaged, 0);
        Ok(file)
    }

    fn write_file(&self, file: &ServerFile) -> Result<(), Stop> {
        self.pause()?;
        self.server.file.borrow_mut().written = file.to_text();
        Ok(())
    }

    fn flush_file(&self) -> Result<(), Stop> {
        self.pause()?;
        self.server.clock.advance(self.server.flush_time.get());
        self.server.file.borrow_mut().flush();
        Ok(())
    }

    fn write_record(&self, events: &[Event], mark: UnixTime) -> Result<(), Stop> {
        for event in events {
            self.change(|record| record.written.history.0.push(*event))?;
        }
        self.change(|record| record.written.mark = mark)?;
        self.server.clock.advance(self.server.flush_time.get());
        self.change(Stored::flush)?;
        self.pause()
    }

    fn monotonic(&self) -> Duration {
        self.server.clock.monotonic()
    }
}
