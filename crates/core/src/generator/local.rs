use crate::mint::Reserve;
use crate::{Generator, Id, Result};

/// One thread's handle on a [`Generator`], from [`Generator::local`].
///
/// It claims IDs in blocks, so most calls write to no shared memory, and it needs no node of its
/// own. IDs are unique, and increase within one handle. Between handles they are ordered only to
/// about a tick. It is fastest with [`CachedClock`](crate::CachedClock).
#[derive(Debug)]
pub struct LocalGenerator {
    generator: Generator,
    reserve: Reserve,
}

impl Generator {
    /// A handle for one thread, which mints on this generator's node without contention.
    pub fn local(&self) -> LocalGenerator {
        LocalGenerator { generator: self.clone(), reserve: Reserve::default() }
    }
}

impl LocalGenerator {
    /// The next ID. It blocks only where [`Generator::next_id`] would.
    #[inline]
    pub fn next_id(&mut self) -> Result<Id> {
        let recent = self.generator.shared.recent();
        match recent.and_then(|recent| self.reserve.take(recent)) {
            Some(id) => Ok(id),
            None => self.refill(),
        }
    }

    #[cold]
    fn refill(&mut self) -> Result<Id> {
        let block = self.generator.shared.block(self.reserve.wanted())?;
        Ok(self.reserve.refill(block))
    }
}
