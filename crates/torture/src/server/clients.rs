//! The connections that keep a server minting, and check what it gives them.

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail, ensure};
use postgres::{Client, NoTls};
use rand::RngExt;
use snowflake_id_backends::{Layout, UnixTime};
use testbed::{Cluster, Sql};

use crate::chance::Random;
use crate::ledger::Ledger;

pub(super) const DATABASES: [&str; 3] = ["postgres", "other", "third"];
/// The second is narrow, so that its callers are usually waiting for the clock.
const LAYOUTS: [Layout; 2] = [Layout::TWITTER, Layout::JS53];
const MAX_LEAD: Duration = Duration::from_secs(2);
const LONGEST_CALL: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    /// Unique through every promotion and restore.
    Database(usize),
    /// Unique across the databases of the server at this URL, through every restart.
    Server(String),
}

#[derive(Default)]
pub(super) struct Load {
    /// Held for writing to keep the clients out, and for reading during each call.
    pub(super) url: RwLock<String>,
    pub(super) clock_is_wrong: AtomicBool,
    pub(super) is_over: AtomicBool,
    pub(super) calls: AtomicU64,
    highest: [[AtomicI64; 2]; 3],
    /// IDs that must not be among those of a scope. Two copies may share a node by chance, so they
    /// are not compared with each other.
    beside: Mutex<Vec<((Scope, usize), Ledger)>>,
    ledgers: Mutex<HashMap<(Scope, usize), Ledger>>,
}

impl Load {
    pub(super) fn drive(&self, database: usize, mut random: Random) -> Result<()> {
        let mut connection: Option<(String, Client)> = None;
        while !self.is_over.load(SeqCst) {
            let url = self.url.read().expect("not poisoned");
            let connected = match connection.take() {
                Some((old_url, client)) if old_url == *url => Ok(client),
                _ => Client::connect(&format!("{url} dbname={}", DATABASES[database]), NoTls),
            };
            let Ok(mut client) = connected else {
                drop(url);
                thread::sleep(Duration::from_millis(5));
                continue;
            };
            if self.call(&mut client, (&url, database), &mut random)? && !random.random_ratio(1, 50)
            {
                connection = Some((url.clone(), client));
            }
        }
        Ok(())
    }

    /// Returns whether the connection is still good.
    fn call(
        &self,
        client: &mut Client,
        (url, database): (&str, usize),
        random: &mut Random,
    ) -> Result<bool> {
        let which = usize::from(random.random_ratio(1, 4));
        let (layout, highest) = (LAYOUTS[which], &self.highest[database][which]);
        let size = random.random_range(1..=layout.ids_per_tick() * 25);
        let ids = match random.random_range(0..4) {
            0 => format!("ARRAY[snowflake_next('{layout}')]"),
            1 => format!("ARRAY(SELECT snowflake_next('{layout}') FROM generate_series(1, 200))"),
            _ => format!("snowflake_next_batch({size}, '{layout}')"),
        };
        let (floor, started) = (highest.load(SeqCst), Instant::now());
        let commits = random.random();
        let minted = client.transaction().and_then(|mut transaction| {
            // PostgreSQL's timer handler reads the clock, which libfaketime cannot do safely there.
            if random.random_ratio(1, 8) && !self.clock_is_wrong.load(SeqCst) {
                transaction.batch_execute("SET LOCAL statement_timeout = 1")?;
            }
            let query = format!("SELECT {ids}, statement_timestamp(), clock_timestamp()");
            let row = transaction.query_typed_one(&query, &[])?;
            // The IDs count from here on, whatever becomes of the transaction.
            let ended = if commits { transaction.commit() } else { transaction.rollback() };
            Ok((row, ended.is_ok()))
        });
        ensure!(started.elapsed() < LONGEST_CALL, "bounded: a call took {:?}", started.elapsed());
        let (row, is_usable) = match minted {
            Ok(minted) => minted,
            Err(error) => return refused(&error).map(|()| false),
        };

        let ids: Vec<i64> = row.get(0);
        let [start, end] = [1, 2].map(|column| UnixTime::from(row.get::<_, SystemTime>(column)));
        let time = |id: i64| layout.timestamp(id.try_into()?);
        let (first, last) = (ids[0], ids[ids.len() - 1]);
        ensure!(
            first > floor && ids.is_sorted_by(|a, b| a < b),
            "increasing: {first} after {floor}"
        );
        ensure!(time(first)? + layout.tick() > start, "true time: {first} is before {start}");
        let is_ahead = time(last)? > end + MAX_LEAD && !self.clock_is_wrong.load(SeqCst);
        ensure!(!is_ahead, "true time: {last} is too far ahead of {end}");
        highest.fetch_max(last, SeqCst);

        let mut ledgers = self.ledgers.lock().expect("not poisoned");
        ledgers.entry((Scope::Database(database), which)).or_default().record(&ids);
        ledgers.entry((Scope::Server(url.to_owned()), which)).or_default().record(&ids);
        self.calls.fetch_add(1, SeqCst);
        Ok(is_usable)
    }

    /// Mints in each database of `cluster`, which must repeat no ID of the server at `url`.
    pub(super) fn mint_beside(&self, url: &str, cluster: &Cluster) -> Result<()> {
        for (which, layout) in LAYOUTS.iter().enumerate() {
            let mut ledger = Ledger::default();
            let batch =
                format!("SELECT snowflake_next_batch({}, '{layout}')", layout.ids_per_tick() * 100);
            for database in DATABASES {
                let mut client = cluster.connect_with(&format!("dbname={database}"))?;
                ledger.record(&client.value::<Vec<i64>>(&batch)?);
            }
            let scope = (Scope::Server(url.to_owned()), which);
            self.beside.lock().expect("not poisoned").push((scope, ledger));
        }
        Ok(())
    }

    /// How many IDs the clients were given, if none was returned twice.
    pub(super) fn audit(self) -> Result<u64> {
        let (ledgers, mut count) = (self.ledgers.into_inner()?, 0);
        for (scope, mut ledger) in self.beside.into_inner()? {
            ledger.absorb(ledgers.get(&scope).cloned().unwrap_or_default());
            ledger.audit()?;
        }
        for ((scope, _), ledger) in ledgers {
            let ids = ledger.audit()?;
            count += if matches!(scope, Scope::Database(_)) { ids } else { 0 };
        }
        Ok(count)
    }
}

/// A lost connection, a cancel or a shutdown is expected. Any error of the extension's is not.
fn refused(error: &postgres::Error) -> Result<()> {
    match error.as_db_error() {
        Some(error) if !error.code().code().starts_with("57") => bail!("unexpected: {error}"),
        _ => Ok(()),
    }
}
