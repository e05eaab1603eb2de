use std::time::Duration;

use snowflake_id_backends::{Attempt, Clock, Layout, Prefetcher};
use testbed::eventually;

use crate::support::*;

/// Lets ticks pass, each for long enough that the prefetcher saves it, until `count` are saved.
fn idle(host: &Host, prefetcher: &Prefetcher, count: usize) -> anyhow::Result<()> {
    eventually("the ring fills", || {
        host.clock.advance(MILLISECOND);
        Ok(prefetcher.saved() >= count)
    })
}

#[test]
fn a_burst_beyond_the_rate_is_served_without_waiting_or_running_ahead() -> anyhow::Result<()> {
    let host = Host::new();
    let generator = host.builder().layout(Layout::JS53).max_lead(Duration::ZERO).build()?;
    let prefetcher = Prefetcher::new(&generator, 2000, SECOND * 60)?;
    idle(&host, &prefetcher, 2048)?;
    let mut ids = Vec::new();
    for _ in 0..2048 {
        let Attempt::Ready(id) = prefetcher.try_next_id()? else { panic!("it had to wait") };
        assert!(time_of(&generator, id) <= host.clock.now());
        ids.push(id);
    }
    ids.extend(draw(&generator, 500));
    ids.extend((0..500).map(|_| prefetcher.next_id().unwrap()));
    assert_distinct(ids);
    Ok(())
}

#[test]
fn filling_borrows_nothing_and_old_ids_are_dropped() -> anyhow::Result<()> {
    let host = Host::new();
    let generator = host.builder().layout(Layout::JS53).build()?;
    let prefetcher = Prefetcher::new(&generator, 1 << 16, SECOND)?;
    idle(&host, &prefetcher, 500)?;
    assert!(generator.status().lead <= MILLISECOND);
    host.clock.advance(SECOND * 2);
    // The filler may just have taken all of the current tick.
    let time = time_of(&generator, prefetcher.next_id()?);
    assert!([host.clock.now(), host.clock.now() + MILLISECOND].contains(&time), "{time}");
    Ok(())
}

#[test]
fn dropping_it_frees_the_node_and_a_silly_capacity_is_refused() -> anyhow::Result<()> {
    let host = Host::new();
    let generator = host.builder().build()?;
    assert!(Prefetcher::new(&generator, 0, SECOND).is_err());
    assert!(Prefetcher::new(&generator, usize::MAX, SECOND).is_err());
    let prefetcher = Prefetcher::new(&generator, 16, SECOND)?;
    drop(generator);
    let last = prefetcher.next_id()?;
    drop(prefetcher);
    assert!(host.builder().build()?.next_id()? > last);
    Ok(())
}
