//! A round against the library: 32 processes that lease from 8 nodes.

mod lease_server;
mod member;
mod mortal;
pub(crate) mod outages;
pub(crate) mod worker;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs, mem, thread};

use anyhow::{Context, Result};
use lease_server::LeaseServer;
use member::Member;
use rand::RngExt;
use rand::seq::IteratorRandom;
use tempfile::TempDir;
use testbed::{FakeClock, eventually, unprivileged_folder};

use crate::chance::{Random, schedule, wrong_time};
use crate::ledger::Ledger;
use crate::tally::Tally;

const PROCESSES: usize = 32;
/// Paused holders keep their file locks, so some nodes must be left running.
const MOST_PAUSED: usize = 4;

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Pause,
    Stop,
    Outage,
    Failover,
    Clock,
}

struct Fleet<'a> {
    folder: TempDir,
    lease_server: Option<LeaseServer>,
    /// Set in the second half.
    clock: Option<FakeClock>,
    members: Vec<Member>,
    ledger: Ledger,
    reads: Arc<AtomicU64>,
    random: &'a mut Random,
}

pub(crate) fn round(
    on_postgres: bool,
    faults: usize,
    random: &mut Random,
    tally: &mut Tally,
) -> Result<()> {
    let mut fleet = Fleet {
        folder: unprivileged_folder()?,
        lease_server: None,
        clock: None,
        members: Vec::new(),
        ledger: Ledger::default(),
        reads: Arc::default(),
        random,
    };
    // A copy, because the workers may not be able to enter the checkout.
    fs::copy(env::current_exe()?, fleet.path("worker"))?;
    let mut kinds =
        vec![(Fault::Kill, 16), (Fault::Pause, 12), (Fault::Stop, 8), (Fault::Outage, 2)];
    if on_postgres {
        fleet.lease_server = Some(LeaseServer::start(fleet.path("server"))?);
        kinds.push((Fault::Failover, 1));
    }
    fleet.run(&kinds, faults / 2, tally)?;

    // A failover that loses grants is covered only while the clocks are right.
    kinds.truncate(4);
    kinds.push((Fault::Clock, 16));
    fleet.clock = Some(FakeClock::new(fleet.folder.path())?);
    fleet.run(&kinds, faults / 2, tally)?;
    tally.ids += fleet.ledger.audit()?;
    Ok(())
}

impl Fleet<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn hire(&mut self) -> Result<()> {
        let mut command = Command::new(self.path("worker"));
        command.arg("worker").arg(match &self.lease_server {
            Some(server) => server.url(),
            None => self.path("state").display().to_string(),
        });
        command.arg(if self.clock.is_some() { "continue" } else { "fail" });
        // Long grants would keep crashed nodes resting, and put IDs ahead after a failover.
        command.arg(if self.clock.is_some() { "4" } else { "1" });
        command.arg(self.random.random_range(0..6).to_string());
        if let Some(clock) = &self.clock {
            clock.apply(&mut command);
        }
        self.members.push(Member::start(&mut command, self.clock.is_none(), &self.reads)?);
        Ok(())
    }

    fn run(&mut self, kinds: &[(Fault, u32)], faults: usize, tally: &mut Tally) -> Result<()> {
        (0..PROCESSES).try_for_each(|_| self.hire())?;
        let place = if self.lease_server.is_some() { "lease table" } else { "file store" };
        for fault in schedule(kinds, faults, self.random) {
            let reads = self.reads.load(SeqCst);
            let is_minting = || {
                Ok(self.reads.load(SeqCst) > reads + 8
                    && self.members.iter().any(Member::is_minting))
            };
            eventually("minting resumes", is_minting)?;
            thread::sleep(Duration::from_millis(self.random.random_range(0..60)));
            tally.fault(place, self.inject(fault)?)?;
        }
        for member in mem::take(&mut self.members) {
            self.ledger.absorb(member.kill()?);
        }
        Ok(())
    }

    fn inject(&mut self, fault: Fault) -> Result<&'static str> {
        let minting = (0..PROCESSES).filter(|index| self.members[*index].is_minting());
        let victim = minting.choose(self.random).context("nobody is minting")?;
        Ok(match fault {
            Fault::Kill => self.replace(victim, Member::kill).map(|()| "kill -9 of a holder")?,
            Fault::Stop => self.replace(victim, Member::stop).map(|()| "clean exit of a holder")?,
            Fault::Pause => {
                let paused: Vec<_> =
                    self.members.iter_mut().filter(|member| member.is_paused).collect();
                if paused.len() == MOST_PAUSED {
                    paused
                        .into_iter()
                        .choose(self.random)
                        .context("nobody is paused")?
                        .pause(false);
                }
                self.members[victim].pause(true);
                "pause of a holder"
            }
            Fault::Outage => self.outage()?,
            Fault::Failover => self.fail_over().map(|()| "failover that loses grants")?,
            Fault::Clock => {
                let (name, time) = wrong_time(self.random);
                self.clock.as_ref().context("no fake clock")?.set(&time).map(|()| name)?
            }
        })
    }

    fn replace(&mut self, index: usize, end: fn(Member) -> Result<Ledger>) -> Result<()> {
        self.ledger.absorb(end(self.members.swap_remove(index))?);
        self.hire()
    }

    /// Sometimes longer than a short grant lasts.
    fn some_time(&mut self) -> Duration {
        Duration::from_millis(self.random.random_range(0..1500))
    }

    fn outage(&mut self) -> Result<&'static str> {
        let length = self.some_time();
        let Some(server) = &mut self.lease_server else {
            let state = self.path("state");
            fs::set_permissions(&state, fs::Permissions::from_mode(0o000))?;
            thread::sleep(length);
            fs::set_permissions(&state, fs::Permissions::from_mode(0o700))?;
            return Ok("unwritable state folder");
        };
        server.cluster.crash()?;
        thread::sleep(length);
        server.cluster.start()?;
        Ok("kill -9 of the lease server")
    }

    fn fail_over(&mut self) -> Result<()> {
        let lag = self.some_time();
        let server = self.lease_server.as_mut().context("no lease server")?;
        server.fail_over(|| thread::sleep(lag), || {})
    }
}
