use std::ops::RangeInclusive;

use anyhow::{Result, bail};

/// Every ID that was returned, as runs of consecutive numbers so that millions take little room.
#[derive(Clone, Default)]
pub(crate) struct Ledger(Vec<RangeInclusive<i64>>);

impl Ledger {
    pub(crate) fn record(&mut self, ids: &[i64]) {
        let runs = ids.chunk_by(|a, b| a.checked_add(1) == Some(*b));
        self.0.extend(runs.map(|run| run[0]..=run[run.len() - 1]));
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// How many IDs there are, if no two are the same.
    pub(crate) fn audit(mut self) -> Result<u64> {
        self.0.sort_unstable_by_key(|run| *run.start());
        if let Some(pair) = self.0.windows(2).find(|pair| pair[1].start() <= pair[0].end()) {
            bail!("unique: {} was minted twice", pair[1].start());
        }
        Ok(self.0.iter().map(|run| run.end().abs_diff(*run.start()) + 1).sum())
    }
}

#[test]
fn a_duplicate_inside_a_run_is_found() {
    let audit = |second: &[i64]| {
        let mut ledger = Ledger::default();
        ledger.record(&[1, 2, 3, 7, 8]);
        ledger.record(second);
        ledger.audit().ok()
    };
    assert_eq!(
        [audit(&[4, 5, 6]), audit(&[0, 2]), audit(&[8]), audit(&[9, 9])],
        [Some(8), None, None, None]
    );
}
