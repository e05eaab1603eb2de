use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

pub(crate) struct Tally {
    pub(crate) ids: u64,
    faults: BTreeMap<String, u64>,
    started: Instant,
    limit: Duration,
}

impl Tally {
    pub(crate) fn new(limit: Duration) -> Self {
        Self { ids: 0, faults: BTreeMap::new(), started: Instant::now(), limit }
    }

    pub(crate) fn fault(&mut self, place: &str, kind: &str) -> Result<()> {
        *self.faults.entry(format!("{place}: {kind}")).or_default() += 1;
        if self.faults().is_multiple_of(25) {
            println!("  {} faults, the last being {place}: {kind}", self.faults());
        }
        ensure!(self.started.elapsed() < self.limit, "out of time after {}", self.progress());
        Ok(())
    }

    pub(crate) fn faults(&self) -> u64 {
        self.faults.values().sum()
    }

    pub(crate) fn progress(&self) -> String {
        format!("{} faults and {} IDs in {:.0?}", self.faults(), self.ids, self.started.elapsed())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.faults.iter().try_for_each(|(kind, count)| writeln!(f, "{count:>6}  {kind}"))
    }
}
