use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use snowflake_id_backends::{
    Attempt, CachedClock, Clock, CoarseClock, Error, Generator, Id, Layout, ManualClock, Rollback,
    Sequence, UnixTime,
};
use testbed::eventually;

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);
const POLICIES: [Rollback; 4] =
    [Rollback::Continue, Rollback::Tolerate(SECOND), Rollback::Wait(SECOND), Rollback::Fail];

/// Ends a generator as `kill -9` would: its mark stays where the last grant put it.
fn crash(host: &Host, generator: Generator) {
    let file = host.folder.path().join(generator.layout().key().to_string()).join("node-7");
    // Copied twice, in case a renewal is under way: any mark that covers the IDs will do.
    let read = || fs::read(&file).unwrap();
    let mark = std::iter::repeat_with(|| (read(), read())).find(|(a, b)| a == b).unwrap().0;
    drop(generator);
    fs::write(file, mark).unwrap();
}

/// The real clock, read by threads that are now and then held up just afterwards.
struct Pausing(AtomicU32);

impl Pausing {
    fn after(&self, reading: UnixTime) -> UnixTime {
        if self.0.fetch_add(1, Relaxed).is_multiple_of(101) {
            thread::sleep(MILLISECOND * 5);
        }
        reading
    }
}

impl Clock for Pausing {
    fn now(&self) -> UnixTime {
        self.after(CoarseClock.now())
    }

    fn recent(&self) -> UnixTime {
        self.after(CoarseClock.recent())
    }
}

#[test]
fn a_thread_paused_after_its_clock_read_sees_no_rollback() {
    let host = Host::new();
    let generator =
        host.on_real_clock().clock(Pausing(0.into())).on_rollback(Rollback::Fail).build().unwrap();
    thread::scope(|scope| {
        let threads = [(); 16].map(|()| scope.spawn(|| draw(&generator, 5000)));
        assert_distinct(threads.into_iter().flat_map(|t| t.join().unwrap()).collect());
    });
    assert_eq!(generator.status().rollbacks, 0);
}

#[test]
fn fail_refuses_one_step_back_and_then_continues_the_sequence() {
    let host = Host::new();
    let generator = host.builder().on_rollback(Rollback::Fail).build().unwrap();
    let second = draw(&generator, 2)[1];
    host.clock.set(START - MILLISECOND);
    assert_eq!(generator.next_id(), Err(Error::ClockBehind { gap: MILLISECOND }));
    host.clock.set(START);
    assert_eq!(generator.next_id().unwrap().as_u64(), second.as_u64() + 1);
}

#[test]
fn a_second_back_outlasts_the_held_tick() {
    for policy in [Rollback::Continue, "tolerate".parse().unwrap(), "wait".parse().unwrap()] {
        for lead in [Duration::ZERO, SECOND * 2] {
            let host = Host::new();
            let generator = host.builder().on_rollback(policy).max_lead(lead).build().unwrap();
            let mut ids = draw(&generator, 1);
            host.clock.set(START - SECOND);
            ids.extend(draw(&generator, 5000));
            assert_rising(&ids);
            assert_eq!(host.clock.now() >= START, matches!(policy, Rollback::Wait(_)));
        }
    }
}

#[test]
fn eight_hours_back_under_load_keeps_the_layouts_rate() {
    let host = Host::new();
    let generator = host.builder().layout(Layout::JS53).build().unwrap();
    let before = generator.next_id().unwrap();
    host.clock.set(START - HOUR * 8);
    let mut ids = vec![Id::default(); 5 * 128_000];
    generator.fill(&mut ids).unwrap();
    assert!(ids[0] > before);
    assert_rising(&ids);
    // Five seconds' worth, of which the lead covers two.
    assert!(host.clock.monotonic().abs_diff(SECOND * 3) < MILLISECOND * 10);
    assert_eq!(generator.status().rollbacks, 1);
}

#[test]
fn eight_hours_back_fails_at_once_under_the_other_policies() {
    for policy in &POLICIES[1..] {
        let host = Host::new();
        let generator = host.builder().on_rollback(*policy).build().unwrap();
        generator.next_id().unwrap();
        host.clock.set(START - HOUR * 8);
        assert_eq!(generator.next_id(), Err(Error::ClockBehind { gap: HOUR * 8 }));
        assert_eq!(host.clock.monotonic(), Duration::ZERO);
    }
}

#[test]
fn under_light_load_the_clock_catches_up() {
    let host = Host::new();
    let generator = host.builder().build().unwrap();
    generator.next_id().unwrap();
    host.clock.set(START - SECOND * 60);
    assert_eq!(generator.status().clock_gap, SECOND * 60);
    for _ in 0..61 {
        generator.next_id().unwrap();
        host.clock.advance(SECOND);
    }
    assert_eq!(time_of(&generator, generator.next_id().unwrap()), host.clock.now());
    assert_eq!(generator.status().clock_gap, Duration::ZERO);
}

/// A manual clock that does not move while a generator sleeps on it.
struct Held(ManualClock, &'static AtomicBool);

impl Clock for Held {
    fn now(&self) -> UnixTime {
        self.0.now()
    }

    fn sleep(&self, _: Duration) {
        self.1.store(true, Relaxed);
        thread::sleep(MILLISECOND);
    }
}

#[test]
fn a_sleeping_caller_holds_nobody_up() -> anyhow::Result<()> {
    static IS_ASLEEP: AtomicBool = AtomicBool::new(false);
    let host = Host::new();
    let clock = Held(host.clock.clone(), &IS_ASLEEP);
    let generator = host.builder().clock(clock).on_rollback(Rollback::Wait(HOUR)).build()?;
    let before = generator.next_id()?;
    host.clock.set(START - SECOND * 60);
    thread::scope(|scope| {
        let sleeper = scope.spawn(|| generator.next_id());
        eventually("it sleeps", || Ok(IS_ASLEEP.load(Relaxed)))?;
        assert_eq!(generator.try_next_id()?, Attempt::Wait(SECOND * 60));
        host.clock.set(START);
        assert!(sleeper.join().unwrap()? > before);
        Ok(())
    })
}

#[test]
fn a_stopped_clock_counts_as_behind() {
    static UNUSED: AtomicBool = AtomicBool::new(false);
    for (policy, goes_on) in [(Rollback::Continue, true), (Rollback::Fail, false)] {
        let host = Host::new();
        let builder = host.builder().clock(Held(host.clock.clone(), &UNUSED)).on_rollback(policy);
        let generator = builder.max_lead(Duration::ZERO).build().unwrap();
        let filled = generator.fill(&mut [Id::default(); 10_000]);
        assert_eq!(filled.is_ok(), goes_on);
        assert_eq!(matches!(filled, Err(Error::ClockBehind { .. })), !goes_on);
    }
}

#[test]
fn after_a_crash_with_the_clock_behind_ids_carry_on_upward() {
    let host = Host::new();
    let mut ids = Vec::new();
    for _ in 0..5 {
        let generator = host.builder().build().unwrap();
        ids.extend(draw(&generator, 10_000));
        crash(&host, generator);
        host.clock.set(host.clock.now() - SECOND * 60);
    }
    assert_rising(&ids);
    let refusal = host.builder().on_rollback(Rollback::Fail).build().unwrap().next_id();
    assert!(matches!(refusal, Err(Error::ClockBehind { gap }) if gap > SECOND * 290));
}

#[test]
fn a_clock_that_goes_back_between_the_grant_and_the_first_id_does_not_stall() {
    let host = Host::new();
    let before = host.builder().build().unwrap().next_id().unwrap();
    let generator = host.builder().build().unwrap();
    host.clock.set(START - HOUR);
    assert!(generator.next_id().unwrap() > before);
}

#[test]
fn a_restart_with_a_healthy_clock_is_no_rollback_and_keeps_the_lead() {
    for policy in POLICIES {
        for lead in [Duration::ZERO, SECOND * 2] {
            let host = Host::new();
            let mut ids = Vec::new();
            for _ in 0..10 {
                let generator = host.builder().on_rollback(policy).max_lead(lead).build().unwrap();
                ids.extend(draw(&generator, 1));
                assert!(time_of(&generator, ids[ids.len() - 1]) <= host.clock.now() + lead);
                assert_eq!(generator.status().rollbacks, 0);
                crash(&host, generator);
            }
            assert_rising(&ids);
        }
    }
}

#[test]
fn a_burst_of_thirty_million_then_a_restart_stays_within_the_lead() {
    let host = Host::new();
    let (mut chunk, mut last) = (vec![Id::default(); 100_000], Id::default());
    for chunks in [300, 1] {
        let generator = host.builder().on_rollback(Rollback::Fail).build().unwrap();
        for _ in 0..chunks {
            generator.fill(&mut chunk).unwrap();
            assert!(chunk[0] > last);
            last = chunk[chunk.len() - 1];
            assert!(time_of(&generator, last) <= host.clock.now() + SECOND * 2);
        }
        crash(&host, generator);
    }
}

#[test]
fn a_year_forward_shows_as_a_gap_and_a_new_node_leaves_it() {
    let (host, year) = (Host::new(), HOUR * 24 * 365);
    let generator = host.builder().build().unwrap();
    host.clock.set(START + year);
    let future = generator.next_id().unwrap();
    host.clock.set(START);
    assert!(generator.next_id().unwrap() > future);
    assert_eq!(generator.status().clock_gap, year);

    let store = snowflake_id_backends::FileStore::new(host.folder.path());
    let moved =
        snowflake_id_backends::Builder::new(8, store).clock(host.clock.clone()).build().unwrap();
    assert_eq!(time_of(&moved, moved.next_id().unwrap()), START);
}

#[test]
fn a_clock_outside_the_layouts_life_is_an_error_until_it_is_put_right() {
    let host = Host::new();
    let generator = host.builder().on_rollback(Rollback::Fail).build().unwrap();
    for wrong in ["2097-01-01", "2001-01-01", "1960-01-01"] {
        host.clock.set(wrong.parse().unwrap());
        let message = generator.next_id().unwrap_err().to_string();
        assert!(message.contains("2010-11-04") && message.contains("2080-07-10"), "{message}");
        host.clock.set(START);
        assert_eq!(time_of(&generator, generator.next_id().unwrap()), START);
    }
}

#[test]
fn borrowing_ticks_stops_at_the_expiry() {
    let host = Host::new();
    host.clock.set(Layout::TWITTER.expiry() - MILLISECOND);
    let generator = host.builder().sequence_start(Sequence::Zero).build().unwrap();
    assert_rising(&draw(&generator, 4095));
    assert!(matches!(generator.next_id(), Err(Error::OutsideLifetime { .. })));
}

#[test]
fn the_cached_clock_stops_when_unused_and_starts_again() -> anyhow::Result<()> {
    let cell = CachedClock.cell().unwrap();
    for _ in 0..2 {
        let before = CachedClock.recent();
        eventually("it ticks", || {
            Ok(CachedClock.recent() > before && cell.load(Relaxed) != i64::MAX)
        })?;
        eventually("it stops", || Ok(cell.load(Relaxed) == i64::MAX))?;
    }
    Ok(())
}
