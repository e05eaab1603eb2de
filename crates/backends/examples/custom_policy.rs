//! A rollback policy of your own, tried out on a manual clock.

use std::time::Duration;

use snowflake_id_backends::{Builder, Error, ManualClock, RollbackPolicy, Verdict, VolatileStore};

/// Sits out a small step, and carries on through a large one after raising the alarm.
struct WaitOrWarn;

impl RollbackPolicy for WaitOrWarn {
    fn on_rollback(&self, gap: Duration) -> Verdict {
        if gap < Duration::from_millis(50) {
            return Verdict::Wait;
        }
        println!("the clock is {gap:?} behind");
        Verdict::Continue
    }
}

fn main() -> Result<(), Error> {
    let clock = ManualClock::new("2026-01-01T12:00:00Z".parse()?);
    let ids = Builder::new(1, VolatileStore::new())
        .clock(clock.clone())
        .on_rollback(WaitOrWarn)
        .build()?;
    let before = ids.next_id()?;
    clock.set("2026-01-01T11:00:00Z".parse()?);
    let after = ids.next_id()?;
    assert!(after > before);
    println!("{before}, then {after}");
    Ok(())
}
