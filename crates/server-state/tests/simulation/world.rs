//! The faults, and the promises that are checked on each ID.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use server_state::{Event, Identity, Refusal, Reset};
use snowflake_id_core::{Clock, Id, ManualClock, UnixTime};

use crate::connection::{Connection, LAYOUTS, MAX_LEAD, chosen_node, enter, in_turn, nodes};
use crate::server::{Access, Database, Server, Stop, Stored};

const START: UnixTime = UnixTime::from_millis(1_800_000_000_000);
const DAY: u64 = 86_400_000;
const SETTINGS: [&str; 6] = ["", "", "8-15", "1", "2", "3"];

struct World {
    random: RefCell<Xoshiro256PlusPlus>,
    server: RefCell<Rc<Server>>,
    connections: RefCell<HashMap<(usize, usize, u64), Connection>>,
    /// Whether the clock has been right, and the disk quick, all along.
    is_healthy: Cell<bool>,
    /// Whether a database's mark may be below its IDs, so that a copy cannot rely on it.
    mark_is_short: Cell<bool>,
    /// Whether a power cut has left the server's file behind, and nothing has been minted since.
    file_is_short: Cell<bool>,
    was_reset: Cell<bool>,
    depth: Cell<u32>,
    minted: Cell<u64>,
}

pub(crate) fn run(seed: u64) -> u64 {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let setting = SETTINGS[random.random_range(0..4)];
    let server = new_server((Identity(random.random()), 1), setting, START);
    server.databases.borrow_mut().push(Database::new(server.identity.0));
    let is_healthy = random.random_ratio(1, 3);
    let world = World {
        random: random.into(),
        server: Rc::new(server).into(),
        connections: RefCell::default(),
        is_healthy: is_healthy.into(),
        mark_is_short: false.into(),
        file_is_short: false.into(),
        was_reset: false.into(),
        depth: 0.into(),
        minted: 0.into(),
    };
    (0..150).for_each(|_| world.step());
    world.minted.get()
}

fn new_server(identity: (Identity, u32), setting: &str, now: UnixTime) -> Server {
    Server {
        identity,
        clock: ManualClock::new(now),
        setting: setting.to_owned().into(),
        flush_time: Duration::from_millis(1).into(),
        file: Stored::new(String::new()).into(),
        databases: RefCell::default(),
        run: None.into(),
        cursors: RefCell::default(),
        ids: RefCell::default(),
    }
}

impl World {
    fn below(&self, limit: u64) -> u64 {
        self.random.borrow_mut().random_range(0..limit)
    }

    fn any<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    fn server(&self) -> Rc<Server> {
        Rc::clone(&self.server.borrow())
    }

    fn any_database(&self) -> usize {
        let count = self.server().databases.borrow().len();
        self.below(count as u64) as usize
    }

    fn step(&self) {
        let (server, is_healthy) = (self.server(), self.is_healthy.get());
        let millis = |choices: &[u64]| Duration::from_millis(self.any(choices));
        match self.below(40) {
            0..4 => server.clock.advance(millis(&[30, 400, 1100, 5000])),
            4 | 5 => self.crash(),
            6 if server.databases.borrow().len() < 3 && !self.file_is_short.get() => {
                self.add_database()
            }
            7 => self.copy(),
            8 => *server.setting.borrow_mut() = self.any(&SETTINGS).to_owned(),
            9 => self.reset(),
            10 => self.reset_sequence(),
            11 | 12 if !is_healthy => {
                server.clock.set(START + millis(&[0, 3000, 60_000, 400 * DAY]))
            }
            13 if !is_healthy => {
                server.clock.set(server.clock.now() - millis(&[150, 1500, 20_000]))
            }
            14 if !is_healthy => server.flush_time.set(millis(&[1, 1, 200, 1100, 4000])),
            _ => self.mint(),
        }
    }

    /// Runs `work` as a statement that may be overtaken, cancelled or cut short by a crash at any write.
    fn statement<T>(
        &self,
        database: usize,
        work: impl FnOnce(&Access) -> Result<T, Stop>,
    ) -> Option<T> {
        let before_write = |holds_run: bool| match self.below(30) {
            0 => Err(Stop::Interrupted),
            1..4 if !holds_run && self.depth.get() < 3 => {
                let paused_at = self.server().clock.monotonic();
                if self.below(8) == 0 {
                    self.reset()
                } else {
                    self.mint()
                }
                if self.server().clock.monotonic() > paused_at + Duration::from_millis(100) {
                    self.is_healthy.set(false);
                }
                Ok(())
            }
            _ => Ok(()),
        };
        self.depth.update(|depth| depth + 1);
        let result =
            work(&Access { server: &self.server(), database, before_write: &before_write });
        self.depth.update(|depth| depth - 1);
        match result {
            Ok(result) => return Some(result),
            Err(Stop::Interrupted) if self.depth.get() == 0 && self.below(2) == 0 => self.crash(),
            Err(Stop::Interrupted | Stop::Refused(Refusal::NodeWasUsed { .. })) => {}
            Err(Stop::Refused(Refusal::Retired { .. })) if self.was_reset.get() => {}
            Err(refusal) => panic!("{refusal:?}"),
        }
        None
    }

    fn mint(&self) {
        let (database, which) = (self.any_database(), self.below(2) as usize);
        let key = (database, which, self.below(2));
        let record_is_locked = self.below(20) == 0;
        self.mark_is_short.update(|is_short| is_short || record_is_locked);
        let mut slot = self.connections.borrow_mut().remove(&key);
        for _ in 0..self.any(&[1, 1, 5, 60]) {
            let mint =
                |access: &Access| Connection::mint(&mut slot, (access, which), record_is_locked);
            let Some(id) = self.statement(database, mint) else { return };
            self.check(id, database, which);
        }
        self.connections.borrow_mut().extend(slot.map(|connection| (key, connection)));
    }

    fn check(&self, id: Id, index: usize, which: usize) {
        let (server, layout) = (self.server(), &LAYOUTS[which]);
        let database = &mut server.databases.borrow_mut()[index];
        assert!(database.ids[which].insert(id), "unique in a database");
        assert!(server.ids.borrow_mut()[which].insert(id), "unique on a server");
        // A reset takes effect in each database when it next renews.
        let highest = database.highest[which].replace(id);
        assert!(self.was_reset.get() || Some(id) > highest, "increasing");
        let (time, now) = (layout.timestamp(id).unwrap(), server.clock.now());
        let is_true = time + layout.tick() > now && time <= now + MAX_LEAD;
        assert!(is_true || !self.is_healthy.get(), "true time: {time} at {now}");
        self.file_is_short.set(false);
        self.minted.update(|minted| minted + 1);
    }

    fn crash(&self) {
        let server = self.server();
        self.connections.borrow_mut().clear();
        server.cursors.borrow_mut().clear();
        server.run.take();
        let mut databases = server.databases.borrow_mut();
        databases
            .iter_mut()
            .filter(|_| self.below(2) == 0)
            .for_each(|database| database.record.lose());
        // Until a second database mints, the file is not flushed: see the promises in the manual.
        let own = server.ids.borrow();
        let has_minted = |database: &Database| {
            database
                .highest
                .iter()
                .zip(&*own)
                .any(|(id, own)| id.is_some_and(|id| own.contains(&id)))
        };
        if self.below(2) == 0 && !self.mark_is_short.get() && databases.iter().all(has_minted) {
            server.file.borrow_mut().lose();
            self.file_is_short.set(true);
        }
    }

    /// An empty one, or one restored from a server whose clock was ahead.
    fn add_database(&self) {
        let server = self.server();
        let mut database = Database::new(server.identity.0);
        if !self.is_healthy.get() && self.below(2) == 0 {
            let ahead = Duration::from_millis(self.any(&[500, 4000, 15_000, 3650 * DAY]));
            database.record.written.mark = server.clock.now() + ahead;
            database.record.flush();
        }
        server.databases.borrow_mut().push(database);
    }

    fn reset_sequence(&self) {
        let (server, database) = (self.server(), self.any_database());
        let database = &mut server.databases.borrow_mut()[database];
        // Only marks of this server's own are covered by its file.
        let own = server.ids.borrow();
        let mut highest = database.highest.iter().zip(&*own);
        if highest.all(|(id, own)| id.is_some_and(|id| own.contains(&id)))
            && !self.file_is_short.get()
        {
            database.record.written.mark = UnixTime::from_micros(1);
            self.mark_is_short.set(true);
        }
    }

    fn reset(&self) {
        let setting = self.any(&SETTINGS).to_owned();
        let server = self.server();
        let nodes = LAYOUTS.iter().map(|layout| nodes(&setting, layout)).collect();
        let reset = Reset { setting, nodes, now: server.clock.now(), max_lead: MAX_LEAD };
        // Set first, because it may take effect and then be cut short.
        let was_reset = self.was_reset.replace(true);
        let outcome = self.statement(self.any_database(), |access| {
            enter(access)?;
            in_turn(access, || server_state::reset(access, access.record(), &reset))
        });
        match outcome {
            Some(Some(_)) => {
                assert!(!self.is_healthy.get(), "a healthy server has nothing to reset");
                *server.setting.borrow_mut() = reset.setting;
            }
            Some(None) => self.was_reset.set(was_reset),
            None => self.was_reset.set(was_reset || !self.is_healthy.get()),
        }
    }

    /// Moves on to a promoted standby, a clone or a restored dump.
    fn copy(&self) {
        if self.mark_is_short.get() {
            return;
        }
        let (original, kind) = (self.server(), self.below(3));
        let identity = Identity(self.random.borrow_mut().random());
        let timeline = [original.identity.1 + 1, original.identity.1, 1][kind as usize];
        let copy =
            new_server((identity, timeline), &original.setting.borrow(), original.clock.now());
        let mut databases = original.databases.borrow().clone();
        for database in &mut databases {
            database.record.lose();
            if kind == 2 {
                let installed = Database::new(identity).record.written.history.0[0];
                let events = &mut database.record.written.history.0;
                let step = events.iter().map(|event| event.step).max().unwrap() + 1;
                events.insert(0, installed);
                events.push(Event { step, ..installed });
                database.record.flush();
            }
        }
        if kind < 2 {
            *copy.file.borrow_mut() = Stored::new(original.file.borrow().flushed.clone());
        }
        // A server that was itself a copy is known only once it has minted.
        let events = &databases[0].record.written.history.0;
        let is_known = events.iter().any(|event| event.server == original.identity.0);
        *copy.databases.borrow_mut() = databases;
        let nodes_before = self.chosen_nodes().map(|node| node.filter(|_| is_known));
        self.connections.borrow_mut().clear();
        *self.server.borrow_mut() = Rc::new(copy);
        // With nodes retired, a range may have no other to offer.
        for (before, after) in nodes_before.into_iter().zip(self.chosen_nodes()) {
            assert!(before.is_none() || before != after || self.was_reset.get(), "a copy's node");
        }
    }

    /// What the first database would choose for each layout, found on a copy of the run.
    fn chosen_nodes(&self) -> [Option<u64>; 2] {
        let server = self.server();
        let access = Access { server: &server, database: 0, before_write: &|_| Ok(()) };
        enter(&access).unwrap();
        [0, 1].map(|which| chosen_node(&access, which))
    }
}
