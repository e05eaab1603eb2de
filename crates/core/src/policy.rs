use std::sync::Arc;
use std::time::Duration;

use crate::{Error, Layout, Result, parse_duration};

/// Chooses the first sequence number of a tick.
///
/// A tick that is entered because the one before it ran out always starts at zero.
pub trait SequenceStart: Send + Sync {
    /// A number below `ids_per_tick`. Anything else fails the call that asked.
    fn first(&self, tick: u64, ids_per_tick: u64) -> u64;

    /// Refuses a layout that the policy cannot serve. Called when a generator is built.
    fn check(&self, _ids_per_tick: u64) -> Result<()> {
        Ok(())
    }
}

/// Decides what happens while the clock is behind its own highest reading or a stored grant.
///
/// No answer can cause a duplicate. A restart with a healthy clock is not a rollback.
pub trait RollbackPolicy: Send + Sync {
    /// The answer for a clock that is `gap` behind.
    fn on_rollback(&self, gap: Duration) -> Verdict;
}

/// A [`RollbackPolicy`]'s answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Go on from the last ID, paced by the monotonic clock.
    Continue,
    /// Sleep until the clock has caught up.
    Wait,
    /// Return [`Error::ClockBehind`].
    Fail,
}

/// The policies and limits of one generator.
#[derive(Clone)]
pub struct Rules {
    /// Where each tick's sequence starts.
    pub sequence_start: Arc<dyn SequenceStart>,
    /// What to do while the clock is behind.
    pub on_rollback: Arc<dyn RollbackPolicy>,
    /// How far ahead of the clock a burst may run before it has to wait. At most one hour.
    pub max_lead: Duration,
    /// The longest that a call waits for the next tick, the store or a free node.
    pub max_wait: Duration,
}

impl Rules {
    /// Parses a value for [`Rules::max_lead`].
    pub fn parse_max_lead(text: &str) -> Result<Duration> {
        check_lead(parse_duration("max_lead", text)?)
    }

    pub(crate) fn check(&self, layout: &Layout) -> Result<()> {
        check_lead(self.max_lead)?;
        self.sequence_start.check(layout.ids_per_tick())
    }
}

fn check_lead(lead: Duration) -> Result<Duration> {
    if lead > Duration::from_secs(3600) {
        let text = format!("{lead:?}");
        return Err(Error::invalid("max_lead", &text, "it must be from 0 to 1h"));
    }
    Ok(lead)
}
