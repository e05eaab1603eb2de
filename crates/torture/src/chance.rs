//! What the seed decides.

use std::time::SystemTime;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use snowflake_id_backends::UnixTime;

pub(crate) type Random = rand::rngs::Xoshiro256PlusPlus;

/// A setting for a fake clock: a step either way, a freeze, or the true time.
pub(crate) fn wrong_time(random: &mut Random) -> (&'static str, String) {
    let seconds = *[0.05, 1.0, 60.0, 28_800.0].choose(random).expect("not empty")
        * random.random_range(0.5..1.5);
    match random.random_range(0..5) {
        0 | 1 => ("clock step back", format!("-{seconds:.3}")),
        2 => ("clock step forward", format!("+{seconds:.3}")),
        3 => {
            let now = UnixTime::from(SystemTime::now()).to_string();
            ("clock freeze", now[..19].replace('T', " "))
        }
        _ => ("clock put right", "+0".to_owned()),
    }
}

/// `count` faults in random order: each of `kinds` once, and the rest by their weights.
pub(crate) fn schedule<T: Copy>(kinds: &[(T, u32)], count: usize, random: &mut Random) -> Vec<T> {
    let mut faults: Vec<_> = kinds.iter().map(|(kind, _)| *kind).collect();
    while faults.len() < count {
        faults.push(kinds.choose_weighted(random, |(_, weight)| *weight).expect("weighted").0);
    }
    faults.shuffle(random);
    faults
}
