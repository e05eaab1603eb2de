//! Which node a server mints as.

use std::ops::RangeInclusive;

use snowflake_id_core::UnixTime;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::history::{History, Identity, Kind};
use crate::request::{Nodes, Refusal};

/// How many earlier servers a choice keeps clear of, if the range has room.
const ANCESTORS: usize = 64;
const DRAWS: u64 = 64;
/// Ends the search of a huge range in which every node is retired.
const SEARCH_LIMIT: usize = 1 << 16;

/// The node for IDs from `floor` on, and how it came about. `Fixed` has the node -1.
pub(crate) fn choose(
    history: &History,
    server: Identity,
    nodes: &Nodes,
    floor: UnixTime,
) -> Result<(Kind, i64), Refusal> {
    let is_free = |node| history.retired_until(node) <= floor;
    let refusal = |node| Refusal::Retired { node, until: history.retired_until(node) };
    let range = match nodes {
        Nodes::Given => return Ok((Kind::Fixed, -1)),
        Nodes::Only => {
            // Format 1 did not set such layouts apart. An exact retirement is about other layouts.
            let mut retired = history.retirements().filter(|event| event.mark > floor);
            return match retired.any(|event| (event.kind, event.node) == (Kind::RetiredFormat1, 0))
            {
                true => Err(refusal(0)),
                false => Ok((Kind::Fixed, -1)),
            };
        }
        Nodes::Set(range) if range.start() == range.end() => {
            let node = *range.start();
            return is_free(node).then_some((Kind::Named, node.cast_signed())).ok_or(refusal(node));
        }
        Nodes::Unset(_)
            if history.has(server, Kind::Kept, 0) && history.retired_until(0) == UnixTime::MIN =>
        {
            return Ok((Kind::Kept, 0));
        }
        Nodes::Set(range) | Nodes::Unset(range) => range,
    };
    // A server does not go back to a node whose retirement has ended, while it has another.
    let was_never_retired = |node| history.retired_until(node) == UnixTime::MIN;
    let node = choose_in(history, server, range, &was_never_retired)
        .or_else(|| choose_in(history, server, range, &is_free));
    node.map(|node| (Kind::Chosen, node.cast_signed())).ok_or_else(|| refusal(*range.start()))
}

fn choose_in(
    history: &History,
    server: Identity,
    range: &RangeInclusive<u64>,
    is_free: &dyn Fn(u64) -> bool,
) -> Option<u64> {
    let recorded = |server, kinds: &'static [Kind]| {
        let events = history.of(server).filter(|event| kinds.contains(&event.kind));
        events.map(|event| event.node.cast_unsigned()).filter(|node| range.contains(node))
    };
    if let Some(node) = recorded(server, &[Kind::Chosen]).find(|node| is_free(*node)) {
        return Some(node);
    }
    // An earlier server may choose in this range only after the copy was made, so its choice is
    // worked out here as it will be there.
    let (others, mut taken) = (history.others(server), Vec::new());
    for other in &others[others.len().saturating_sub(ANCESTORS)..] {
        let before = taken.len();
        taken.extend(recorded(*other, &[Kind::Installed, Kind::Named, Kind::Chosen]));
        if !taken[before..].iter().any(|node| is_free(*node)) {
            taken.extend(draw(*other, range, &taken[..before], is_free));
        }
    }
    draw(server, range, &taken, is_free)
}

/// A free node that is not `taken`, or else the one that was taken longest ago.
fn draw(
    server: Identity,
    range: &RangeInclusive<u64>,
    taken: &[u64],
    is_free: &dyn Fn(u64) -> bool,
) -> Option<u64> {
    let count = range.end() - range.start() + 1;
    let hashed = |seed| range.start() + xxh3_64_with_seed(&server.0.to_le_bytes(), seed) % count;
    let mut candidates = (0..DRAWS).map(hashed).chain(range.clone().take(SEARCH_LIMIT));
    candidates.find(|node| !taken.contains(node) && is_free(*node)).or_else(|| {
        let free = taken.iter().copied().filter(|node| is_free(*node));
        free.min_by_key(|node| taken.iter().rposition(|other| other == node))
    })
}
