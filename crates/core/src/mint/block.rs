use crate::{Id, UnixTime};

/// Consecutive IDs of one tick, claimed in one step. Iterate to take them.
#[derive(Debug)]
pub struct Block {
    pub(super) next: u64,
    pub(super) step: u64,
    pub(super) remaining: u64,
    /// The clock readings during which these IDs still tell the true time.
    pub(super) fresh: std::ops::Range<UnixTime>,
}

impl Block {
    pub(super) const EMPTY: Self =
        Self { next: 0, step: 0, remaining: 0, fresh: UnixTime::MIN..UnixTime::MIN };

    /// The first ID. A claim never returns an empty block.
    #[inline]
    pub fn first(self) -> Id {
        Id(self.next)
    }

    /// Writes the IDs to the start of `ids` and returns the part that is still unfilled.
    #[inline]
    pub fn write_to(self, ids: &mut [Id]) -> &mut [Id] {
        let count = self.remaining.min(ids.len() as u64) as usize;
        let (filled, rest) = ids.split_at_mut(count);
        let mut next = self.next;
        for id in filled {
            *id = Id(next);
            next += self.step;
        }
        rest
    }
}

impl Iterator for Block {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        self.remaining = self.remaining.checked_sub(1)?;
        let id = Id(self.next);
        self.next += self.step;
        Some(id)
    }
}
