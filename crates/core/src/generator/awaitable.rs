//! Calls that work under any async runtime. What would block runs on a pool of helper threads.

use crate::mint::Block;
use crate::{Attempt, Generator, Id, Result};

impl Generator {
    /// As [`Generator::next_id`], but it waits without blocking the task's thread.
    #[inline]
    pub async fn next_id_async(&self) -> Result<Id> {
        match self.try_next_id()? {
            Attempt::Ready(id) => Ok(id),
            Attempt::Wait(_) => self.claim_on_helper().await,
        }
    }

    #[cold]
    fn claim_on_helper(&self) -> blocking::Task<Result<Id>> {
        // Time spent in the pool's queue counts against `max_wait`.
        let (generator, started) = (self.clone(), self.shared.supply.clock.monotonic());
        blocking::unblock(move || generator.shared.claim(Some(started), 1).map(Block::first))
    }

    /// Drops this clone without blocking the task's thread. If it is the last, the node has been
    /// given back when this returns.
    pub async fn close_async(self) {
        blocking::unblock(move || drop(self)).await;
    }
}
