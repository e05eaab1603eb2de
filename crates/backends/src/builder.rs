use std::sync::Arc;
use std::time::Duration;

use crate::{
    Clock, CoarseClock, Generator, Layout, Node, Result, Rollback, RollbackPolicy, Rules, Sequence,
    SequenceStart, Store,
};

/// A random sequence start, [`Rollback::Continue`], a lead of 2 s and a wait limit of 10 s.
pub fn default_rules() -> Rules {
    Rules {
        sequence_start: Arc::new(Sequence::default()),
        on_rollback: Arc::new(Rollback::default()),
        max_lead: Duration::from_secs(2),
        max_wait: Duration::from_secs(10),
    }
}

/// Builds a [`Generator`]. The node and the store have no default, because a guess at either is
/// how duplicates come about. The rest starts as [`Layout::TWITTER`], [`CoarseClock`] and
/// [`default_rules`].
#[must_use]
pub struct Builder {
    node: Node,
    store: Box<dyn Store>,
    layout: Layout,
    clock: Arc<dyn Clock>,
    rules: Rules,
}

impl Builder {
    /// `node` is a number (`7`), fields (`[("datacenter", 1), ("worker", 3)]`) or a range to lease
    /// from (`1..=8`).
    pub fn new(node: impl Into<Node>, store: impl Store + 'static) -> Self {
        Self {
            node: node.into(),
            store: Box::new(store),
            layout: Layout::default(),
            clock: Arc::new(CoarseClock),
            rules: default_rules(),
        }
    }

    /// Sets the layout.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// Sets the clock.
    pub fn clock(mut self, clock: impl Clock + 'static) -> Self {
        self.clock = Arc::new(clock);
        self
    }

    /// Sets [`Rules::sequence_start`].
    pub fn sequence_start(mut self, policy: impl SequenceStart + 'static) -> Self {
        self.rules.sequence_start = Arc::new(policy);
        self
    }

    /// Sets [`Rules::on_rollback`].
    pub fn on_rollback(mut self, policy: impl RollbackPolicy + 'static) -> Self {
        self.rules.on_rollback = Arc::new(policy);
        self
    }

    /// Sets [`Rules::max_lead`].
    pub fn max_lead(mut self, lead: Duration) -> Self {
        self.rules.max_lead = lead;
        self
    }

    /// Sets [`Rules::max_wait`].
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.rules.max_wait = wait;
        self
    }

    /// Takes a node and its first grant. It blocks, for `max_wait` at most, until one is free.
    pub fn build(self) -> Result<Generator> {
        Generator::new(self.layout, &self.node, self.store, self.clock, self.rules)
    }
}
