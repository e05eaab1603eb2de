//! The checks. They see only what a caller would: IDs, errors and the passing of time.

use std::collections::BTreeMap;
use std::time::Duration;

use snowflake_id_backends::{Error, Id, Layout, UnixTime};

pub(crate) struct Promises {
    layout: Layout,
    max_lead: Duration,
    clocks_are_healthy: bool,
    ids: Vec<Id>,
    /// The highest ID of each node from generators that have ended.
    ended: BTreeMap<u64, Id>,
}

/// What one generator has returned, and the IDs that it must exceed on each node.
pub(crate) struct History {
    last: Option<Id>,
    own: BTreeMap<u64, Id>,
    predecessors: BTreeMap<u64, Id>,
}

/// The host's clock on either side of a call.
pub(crate) struct Readings {
    pub(crate) recent_before: UnixTime,
    pub(crate) exact_after: UnixTime,
}

impl Promises {
    pub(crate) fn new(layout: Layout, max_lead: Duration, clocks_are_healthy: bool) -> Self {
        Self { layout, max_lead, clocks_are_healthy, ids: Vec::new(), ended: BTreeMap::new() }
    }

    pub(crate) fn generator_starts(&self) -> History {
        History { last: None, own: BTreeMap::new(), predecessors: self.ended.clone() }
    }

    pub(crate) fn generator_ends(&mut self, history: &History) {
        for (node, id) in &history.own {
            let highest = self.ended.entry(*node).or_insert(*id);
            *highest = (*highest).max(*id);
        }
    }

    /// `is_ordered` is false for a per-thread handle.
    pub(crate) fn minted(
        &mut self,
        history: &mut History,
        id: Id,
        is_ordered: bool,
        clock: &Readings,
    ) {
        let at = self.layout.timestamp(id).expect("in range");
        let node = self.layout.node(id).expect("in range");
        assert!(id < self.layout.max_id(), "in range: {id}");
        assert!(history.predecessors.get(&node) < Some(&id), "increasing across restarts: {id}");
        assert!(!is_ordered || history.last < Some(id), "increasing: {id}");
        assert!(at + self.layout.tick() > clock.recent_before, "true time: {at} is behind");
        if self.clocks_are_healthy {
            assert!(at <= clock.exact_after + self.max_lead, "true time: {at} is ahead");
        }
        history.last = history.last.max(Some(id));
        let highest = history.own.entry(node).or_insert(id);
        *highest = (*highest).max(id);
        self.ids.push(id);
    }

    pub(crate) fn refused(&self, error: &Error, now: UnixTime) {
        match error {
            Error::Store(_) | Error::StoreTimeout { .. } | Error::ClockTimeout { .. } => {}
            Error::ClockBehind { .. } => assert!(!self.clocks_are_healthy, "a false rollback"),
            Error::OutsideLifetime { .. } => {
                let is_near_the_end = now + Duration::from_secs(10) > self.layout.expiry();
                assert!(is_near_the_end || !self.clocks_are_healthy, "{error}");
            }
            _ => panic!("unexpected: {error}"),
        }
    }

    /// Returns how many IDs there were.
    pub(crate) fn finish(mut self) -> u64 {
        self.ids.sort_unstable();
        assert!(self.ids.is_sorted_by(|a, b| a < b), "unique: an ID was minted twice");
        self.ids.len() as u64
    }
}
