//! A round against the library: 32 processes that lease from 8 nodes.

mod member;
pub(crate) mod worker;

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs, mem, thread};

use anyhow::{Context, Result};
use member::Member;
use rand::RngExt;
use rand::seq::IteratorRandom;
use tempfile::TempDir;
use testbed::{Cluster, FakeClock, Options, eventually, unprivileged_folder};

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
    lease_server: Option<Cluster>,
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
        let settings = "synchronous_commit = off\nwal_writer_delay = 10s".to_owned();
        fleet.serve_leases_from(Cluster::new(&Options { settings, fake_clock: false })?)?;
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

    /// The workers' connection string names a link, which stands in for a failover's new address.
    fn serve_leases_from(&mut self, server: Cluster) -> Result<()> {
        symlink(server.folder(), self.path("next-server"))?;
        fs::rename(self.path("next-server"), self.path("server"))?;
        self.lease_server = Some(server);
        Ok(())
    }

    fn hire(&mut self) -> Result<()> {
        let mut command = Command::new(self.path("worker"));
        command.arg("worker").arg(match self.lease_server {
            Some(_) => {
                format!("host={} user=postgres sslmode=disable", self.path("server").display())
            }
            None => self.path("state").display().to_string(),
        });
        command.arg(if self.clock.is_some() { "continue" } else { "fail" });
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

    /// Sometimes for longer than a grant lasts.
    fn linger(&mut self) {
        thread::sleep(Duration::from_millis(self.random.random_range(0..1500)));
    }

    fn outage(&mut self) -> Result<&'static str> {
        let Some(mut server) = self.lease_server.take() else {
            let state = self.path("state");
            fs::set_permissions(&state, fs::Permissions::from_mode(0o000))?;
            self.linger();
            fs::set_permissions(&state, fs::Permissions::from_mode(0o700))?;
            return Ok("unwritable state folder");
        };
        server.crash()?;
        self.linger();
        self.lease_server.insert(server).start()?;
        Ok("kill -9 of the lease server")
    }

    fn fail_over(&mut self) -> Result<()> {
        let mut primary = self.lease_server.take().context("no lease server")?;
        let standby = primary.standby()?;
        standby.promote()?;
        self.linger();
        primary.crash()?;
        self.serve_leases_from(standby)
    }
}
