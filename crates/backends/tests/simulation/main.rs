//! A deterministic simulation: real minters and cursors, with simulated clocks and a simulated
//! store, under faults drawn from a seed. `cargo xtask simulate` runs many more seeds.

mod clock;
mod promises;
mod store;
mod world;

use std::{env, thread};

#[test]
fn no_seed_breaks_a_promise() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count): (u64, u64) =
        (number("SIMULATION_FIRST_SEED", 0), number("SIMULATION_SEEDS", 2000));
    let threads = thread::available_parallelism().unwrap().get();
    let run_share = |share: usize| {
        let seeds = (first..first + count).skip(share).step_by(threads);
        let run = |seed: u64| {
            if seed > 0 && seed.is_multiple_of(100_000) {
                println!("seed {seed}");
            }
            let outcome = std::panic::catch_unwind(|| world::run(seed));
            outcome.unwrap_or_else(|_| {
                panic!("seed {seed} failed: cargo xtask simulate --first {seed} --seeds 1")
            })
        };
        seeds.map(run).sum::<u64>()
    };
    let ids: u64 = thread::scope(|scope| {
        let shares: Vec<_> =
            (0..threads).map(|share| scope.spawn(move || run_share(share))).collect();
        shares.into_iter().map(|share| share.join().unwrap()).sum()
    });
    println!("{count} seeds, {ids} IDs, no broken promise");
    assert!(count < 100 || ids > count * 100, "too few IDs were minted to show anything");
}
