//! A round against services with default settings and spare nodes, in which no call may fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use snowflake_id_backends::{Builder, Clock, Generator, Id, PostgresStore, SystemClock};
use testbed::{eventually, unprivileged_folder};

use super::lease_server::LeaseServer;
use super::mortal::Mortal;
use crate::ledger::Ledger;
use crate::tally::Tally;

const PLACE: &str = "spare nodes";
const OUTAGE: Duration = Duration::from_secs(20);
const BUSY: Duration = Duration::from_millis(2);
const IDLE: Duration = Duration::from_secs(7);
/// A copy shares the second of its original's grant that was in use, and no generator can know.
const SNAPSHOT_AGE: Duration = Duration::from_millis(1500);

/// A short run has one outage, which ends in a failover. A longer one has a restart as well.
pub(crate) fn round(faults: usize, tally: &mut Tally) -> Result<()> {
    let folder = unprivileged_folder()?;
    let mut server = LeaseServer::start(folder.path().join("server"))?;
    let start = |pause| Service::start(PostgresStore::new(server.url()), pause);
    let mut services = vec![start(BUSY)?, start(IDLE)?, start(BUSY)?];
    let mut ledger = Ledger::default();

    for _ in 0..faults.min(5) {
        let (snapshot, minted) = services.pop().context("no service")?.end()?;
        ledger.absorb(minted);
        thread::sleep(SNAPSHOT_AGE);
        let copies =
            [snapshot.clone(), snapshot].map(|s| thread::spawn(|| Service::start(s, BUSY)));
        for copy in copies {
            services.push(copy.join().expect("a start panicked")?);
        }
        tally.fault(PLACE, "two copies of a holder")?;
    }
    if faults > 2 {
        server.cluster.crash()?;
        thread::sleep(OUTAGE);
        server.cluster.start()?;
        recovery(&services)?;
        tally.fault(PLACE, "20 s without the lease server")?;
    }
    server.fail_over(|| thread::sleep(SNAPSHOT_AGE), || thread::sleep(OUTAGE))?;
    recovery(&services)?;
    tally.fault(PLACE, "20 s without the lease server, then a failover that loses grants")?;

    // It cannot know which grants were lost, so its IDs are ahead of the clock.
    let newcomer = Builder::new(1..=16, PostgresStore::new(server.url())).build()?;
    ledger.record(&mint(&newcomer)?);
    for service in services {
        ledger.absorb(service.end()?.1);
    }
    tally.ids += ledger.audit()?;
    Ok(())
}

fn recovery(services: &[Service]) -> Result<()> {
    let has_renewed = |service: &Service| service.generator.status().grant_left > OUTAGE;
    eventually("every service has renewed", || Ok(services.iter().all(has_renewed)))
}

fn mint(generator: &Generator) -> Result<Vec<i64>> {
    let mut ids = [Id::default(); 100];
    generator.fill(&mut ids)?;
    Ok(ids.map(Id::as_i64).into())
}

struct Service {
    generator: Generator,
    store: Mortal,
    is_ending: Arc<AtomicBool>,
    thread: JoinHandle<Result<Ledger>>,
}

impl Service {
    fn start(store: PostgresStore, pause: Duration) -> Result<Self> {
        let store = Mortal::new(store);
        let generator = Builder::new(1..=16, store.clone()).build()?;
        let is_ending = Arc::new(AtomicBool::new(false));
        let (ids, must_end) = (generator.clone(), Arc::clone(&is_ending));
        let thread = thread::spawn(move || {
            let (mut ledger, mut last) = (Ledger::default(), 0);
            while !must_end.load(SeqCst) {
                let batch = mint(&ids)?;
                ensure!(batch[0] > last, "increasing: {} after {last}", batch[0]);
                last = batch[batch.len() - 1];
                let lead = ids.layout().timestamp(last.try_into()?)?.since(SystemClock.now());
                ensure!(lead <= Duration::from_secs(2), "true time: {last} is {lead:?} ahead");
                ledger.record(&batch);
                thread::park_timeout(pause);
            }
            Ok(ledger)
        });
        Ok(Self { generator, store, is_ending, thread })
    }

    /// Stops it dead. The store is what a snapshot of its process would hold.
    fn end(self) -> Result<(PostgresStore, Ledger)> {
        self.is_ending.store(true, SeqCst);
        self.thread.thread().unpark();
        let ledger = self.thread.join().expect("a service panicked")?;
        Ok((self.store.kill(), ledger))
    }
}
