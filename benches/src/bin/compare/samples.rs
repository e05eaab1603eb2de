use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;

/// A name, and a way to take one sample of it in nanoseconds for each ID, row or call.
pub(crate) type Case<'a> = (String, Box<dyn FnMut() -> Result<f64> + 'a>);

pub(crate) fn case<'a>(name: &str, sample: impl FnMut() -> Result<f64> + 'a) -> Case<'a> {
    (name.to_owned(), Box::new(sample))
}

pub(crate) fn nanos_each(elapsed: Duration, count: u64) -> f64 {
    elapsed.as_nanos() as f64 / count as f64
}

pub(crate) fn timed(count: u64, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(nanos_each(started.elapsed(), count))
}

pub(crate) struct Samples {
    rounds: u16,
    by_name: HashMap<String, Vec<f64>>,
}

impl Samples {
    pub(crate) fn new(rounds: u16) -> Self {
        Self { rounds, by_name: HashMap::new() }
    }

    /// Runs every case once in each round, so that a noisy moment falls on all alike. The first
    /// round only warms up.
    pub(crate) fn interleave(&mut self, mut cases: Vec<Case>) -> Result<()> {
        for round in 0..=self.rounds {
            for (name, sample) in &mut cases {
                let nanos = sample()?;
                if round > 0 {
                    self.by_name.entry(name.clone()).or_default().push(nanos);
                }
            }
        }
        Ok(())
    }

    /// Takes the time of `floor` off that of `name`, round by round.
    pub(crate) fn subtract(&mut self, name: &str, floor: &str) {
        let rounds = self.by_name[name].iter().zip(&self.by_name[floor]);
        self.by_name.insert(name.to_owned(), rounds.map(|(all, floor)| all - floor).collect());
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(crate) fn median(&self, name: &str) -> f64 {
        median(self.by_name[name].clone())
    }

    /// How many times as fast `ours` is as `other`: the median over the rounds.
    pub(crate) fn speedup(&self, ours: &str, other: &str) -> f64 {
        let rounds = self.by_name[ours].iter().zip(&self.by_name[other]);
        median(rounds.map(|(ours, other)| other / ours).collect())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The times of single calls, taken in turn for some seconds so that they span several renewals.
pub(crate) fn latencies<const N: usize>(
    gap: Duration,
    mut calls: [&mut dyn FnMut() -> Result<()>; N],
) -> Result<[Vec<f64>; N]> {
    let (started, mut times) = (Instant::now(), [const { Vec::new() }; N]);
    while started.elapsed() < Duration::from_secs(6) {
        for (call, times) in calls.iter_mut().zip(&mut times) {
            let due = Instant::now() + gap;
            times.push(timed(1, call)?);
            while Instant::now() < due {}
        }
    }
    Ok(times)
}
