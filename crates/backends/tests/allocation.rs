#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use snowflake_id_backends::{Builder, Clock, FileStore, Id, ManualClock, Prefetcher};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: it hands every call to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn minting_allocates_nothing_through_new_ticks_waits_rollbacks_and_renewals() -> anyhow::Result<()>
{
    let (folder, clock) = (tempfile::tempdir()?, ManualClock::new("2026-01-01".parse()?));
    let builder = Builder::new(1, FileStore::new(folder.path())).clock(clock.clone());
    let generator = builder.max_lead(Duration::ZERO).build()?;
    let prefetcher = Prefetcher::new(&generator, 1024, Duration::from_secs(1))?;
    let (mut local, mut batch) = (generator.local(), vec![Id::default(); 10_000]);

    let before = ALLOCATIONS.get();
    assert!(before > 0, "the allocator is counting");
    for round in 0..100 {
        generator.next_id()?;
        generator.try_next_id()?;
        generator.fill(&mut batch)?;
        local.next_id()?;
        prefetcher.next_id()?.to_text();
        clock.advance(Duration::from_millis(300));
        if round == 50 {
            clock.set(clock.now() - Duration::from_secs(5));
        }
    }
    assert_eq!(ALLOCATIONS.get(), before);
    let status = generator.status();
    assert!(status.waits > 0 && status.rollbacks > 0);
    Ok(())
}
