//! Who has minted as which node. Events are only ever added, so a restore can merge two histories.

use std::collections::HashMap;

use snowflake_id_core::UnixTime;
use xxhash_rust::xxh3::xxh3_64;

/// Tells a server from its copies. A restart keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Identity(pub i64);

impl Identity {
    /// The identity of a server of which `facts` are true.
    pub fn of(facts: &str) -> Self {
        Self(xxh3_64(facts.as_bytes()).cast_signed())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The extension was created, or a dump restored. So a copy that is made before the server
    /// has minted still learns of it.
    Installed,
    /// The server chose the node from a range.
    Chosen,
    /// The node was named in the server's settings.
    Named,
    /// The server had minted as node 0 under format 1, with no node set.
    Kept,
    /// The server minted with a node that it cannot change: a caller's, or a layout's only one.
    Fixed,
    /// The node has IDs up to the event's mark, and must not mint below it.
    Retired,
    /// Format 1 knew nodes only modulo 63, so these two stand for all that equal theirs.
    MintedFormat1,
    RetiredFormat1,
}

impl Kind {
    const NAMES: [(Self, &str); 8] = [
        (Self::Installed, "installed"),
        (Self::Chosen, "chosen"),
        (Self::Named, "named"),
        (Self::Kept, "kept"),
        (Self::Fixed, "fixed"),
        (Self::Retired, "retired"),
        (Self::MintedFormat1, "minted_format_1"),
        (Self::RetiredFormat1, "retired_format_1"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }

    pub(crate) fn is_minting(self) -> bool {
        matches!(self, Self::Chosen | Self::Named | Self::Kept | Self::Fixed | Self::MintedFormat1)
    }

    pub(crate) fn is_retirement(self) -> bool {
        matches!(self, Self::Retired | Self::RetiredFormat1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// One more than the highest step that its writer saw.
    pub step: i64,
    pub server: Identity,
    pub kind: Kind,
    /// Negative where there is none.
    pub node: i64,
    /// The end of a retirement, or else the mark that the server found.
    pub mark: UnixTime,
}

impl Event {
    fn retires(&self, node: u64) -> bool {
        match self.kind {
            Kind::Retired => self.node == node.cast_signed(),
            Kind::RetiredFormat1 => self.node == (node % 63).cast_signed(),
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(pub Vec<Event>);

impl History {
    /// The events that format 1 kept in three sequences. A dump of that time still sets them.
    pub fn of_format_1(minted: i64, retired: i64, retired_until: UnixTime) -> Self {
        let events = |kind, bits: i64| {
            let event =
                move |node| Event { step: 0, server: Identity(0), kind, node, mark: retired_until };
            (0..63).filter(move |node| bits >> node & 1 == 1).map(event)
        };
        let retirements = events(Kind::RetiredFormat1, retired);
        Self(events(Kind::MintedFormat1, minted).chain(retirements).collect())
    }

    /// The time from which `node` may mint.
    pub fn retired_until(&self, node: u64) -> UnixTime {
        let retirements = self.0.iter().filter(|event| event.retires(node));
        retirements.map(|event| event.mark).max().unwrap_or(UnixTime::MIN)
    }

    /// A mark that the database has had and has not left. It outlives a reset of the sequence.
    pub(crate) fn last_mark(&self) -> UnixTime {
        let last = self.0.last().filter(|event| event.step > 0 && event.kind.is_minting());
        last.map_or(UnixTime::MIN, |event| event.mark)
    }

    pub(crate) fn retirements(&self) -> impl Iterator<Item = Event> {
        self.0.iter().copied().filter(|event| event.kind.is_retirement())
    }

    pub(crate) fn of(&self, server: Identity) -> impl Iterator<Item = &Event> {
        self.0.iter().filter(move |event| event.server == server && !event.kind.is_retirement())
    }

    pub(crate) fn has(&self, server: Identity, kind: Kind, node: i64) -> bool {
        self.of(server).any(|event| (event.kind, event.node) == (kind, node))
    }

    /// Adds an event unless it says nothing new, and returns whether it did.
    pub(crate) fn add(&mut self, server: Identity, kind: Kind, node: i64, mark: UnixTime) -> bool {
        let is_same = |event: &Event| {
            (event.server, event.kind, event.node) == (server, kind, node)
                && (!kind.is_retirement() || event.mark >= mark)
        };
        let is_new = !self.0.iter().any(is_same);
        if is_new {
            let last = self.0.iter().map(|event| event.step).max().unwrap_or(0);
            self.0.push(Event { step: last.saturating_add(1), server, kind, node, mark });
        }
        is_new
    }

    /// The servers other than `server`, oldest first.
    pub(crate) fn others(&self, server: Identity) -> Vec<Identity> {
        let mut latest = HashMap::new();
        for (place, event) in self.0.iter().enumerate() {
            if event.server != server && event.step > 0 && !event.kind.is_retirement() {
                let order = latest.entry(event.server).or_insert((event.step, place));
                *order = (event.step, place).max(*order);
            }
        }
        let mut others: Vec<_> = latest.keys().copied().collect();
        others.sort_unstable_by_key(|other| latest[other]);
        others
    }

    /// Whether the server that this was last copied from was also named `node`.
    pub(crate) fn original_was_named(&self, server: Identity, node: u64) -> bool {
        let has = |other, kind| self.has(other, kind, node.cast_signed());
        let original = self.others(server).pop();
        original.is_some_and(|other| has(other, Kind::Named) || has(other, Kind::Installed))
    }

    /// The minting that may have reached `time`: all of `server`'s, and that of each other server
    /// unless a later one found a mark below `time`.
    pub(crate) fn minting_since(&self, server: Identity, time: UnixTime) -> Vec<Event> {
        let has_ended = |other: Identity| {
            let last = self.of(other).map(|event| event.step).max().unwrap_or(0);
            // Events that a restore added later were not seen by those before them.
            let after = self
                .0
                .iter()
                .rev()
                .take_while(|event| event.server != other || event.kind.is_retirement());
            let mut minting = after.filter(|event| event.kind.is_minting());
            last > 0 && minting.any(|later| later.step > last && later.mark <= time)
        };
        let minting = self.0.iter().copied().filter(|event| event.kind.is_minting());
        minting.filter(|event| event.server == server || !has_ended(event.server)).collect()
    }

    /// Retires the nodes of `minting`.
    pub(crate) fn retire(&mut self, minting: &[Event], until: UnixTime) {
        for event in minting.iter().filter(|event| event.node >= 0) {
            let is_exact = event.kind != Kind::MintedFormat1;
            let kind = if is_exact { Kind::Retired } else { Kind::RetiredFormat1 };
            self.add(event.server, kind, event.node, until);
        }
    }
}
