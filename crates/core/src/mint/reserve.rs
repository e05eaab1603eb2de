use super::Block;
use crate::{Id, UnixTime};

const LARGEST_BLOCK: u64 = 4096;

/// One thread's claimed IDs. Blocks grow with use and shrink without it, so that idle threads do
/// not burn the node's capacity.
#[derive(Debug)]
pub struct Reserve {
    block: Block,
    claimed: u64,
}

impl Default for Reserve {
    fn default() -> Self {
        Self { block: Block::EMPTY, claimed: 0 }
    }
}

impl Reserve {
    /// The next ID, unless the block is used up or no longer tells the time `recent`.
    #[inline]
    pub fn take(&mut self, recent: UnixTime) -> Option<Id> {
        if self.block.fresh.contains(&recent) { self.block.next() } else { None }
    }

    /// How many IDs to claim next.
    pub fn wanted(&self) -> u64 {
        (2 * (self.claimed - self.block.remaining)).clamp(1, LARGEST_BLOCK)
    }

    /// Replaces the block with a newly claimed one, and takes its first ID.
    pub fn refill(&mut self, block: Block) -> Id {
        let first = Id(block.next);
        self.claimed = block.remaining;
        self.block = block;
        self.block.next();
        first
    }
}
