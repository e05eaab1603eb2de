//! One test, in a program of its own, so that no other test's thread holds a lock at the fork.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use snowflake_id_backends::{
    Builder, CachedClock, Clock, Error, FileStore, GeneratorConfig, Id, ManualClock, Prefetcher,
    StoreConfig, VolatileStore, registry,
};

/// Runs `child` in a forked process, and returns the ID that it came up with.
fn in_child(child: impl FnOnce() -> Id) -> Id {
    let (mut reader, mut writer) = io::pipe().unwrap();
    // SAFETY: the child runs `child` and exits without returning into the test harness.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            let id = catch_unwind(AssertUnwindSafe(child));
            libc::_exit(i32::from(!id.is_ok_and(|id| write!(writer, "{id}").is_ok())));
        }
        let mut status = -1;
        libc::waitpid(pid, &mut status, 0);
        assert_eq!(status, 0, "the child failed");
    }
    drop(writer);
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    text.parse().unwrap()
}

#[test]
fn a_forked_child_never_overlaps_its_parent() -> anyhow::Result<()> {
    let (folder, frozen) = (tempfile::tempdir()?, ManualClock::new("2026-01-01".parse()?));
    let builder = || Builder::new(1..=4, FileStore::new(folder.path())).clock(frozen.clone());
    let generator = builder().build()?;
    let prefetcher = Prefetcher::new(&generator, 16, Duration::from_secs(1))?;
    let mut local = generator.local();
    let parents = [generator.next_id()?, local.next_id()?, local.next_id()?];
    let _volatile = Builder::new(1..=4, VolatileStore::new()).build()?;
    let config = GeneratorConfig::new(5..=6, StoreConfig::File(folder.path().into()));
    registry::get_or_build("ids", &config)?;
    let started = CachedClock.recent();
    std::thread::sleep(Duration::from_millis(50));

    let mut inherited = Some((generator, local, prefetcher));
    let childs = in_child(|| {
        let (generator, mut local, prefetcher) = inherited.take().unwrap();
        assert_eq!(generator.next_id(), Err(Error::Forked));
        assert_eq!(generator.try_next_id(), Err(Error::Forked));
        assert_eq!(generator.fill(&mut [Id::default()]), Err(Error::Forked));
        assert_eq!(local.next_id(), Err(Error::Forked));
        assert_eq!(prefetcher.next_id(), Err(Error::Forked));
        assert_eq!(Builder::new(1..=4, VolatileStore::new()).build().err(), Some(Error::Forked));
        drop((generator, local, prefetcher));

        let registered = registry::get_or_build("ids", &config).unwrap();
        assert_eq!(registered.layout().node(registered.next_id().unwrap()), Ok(6));
        let forked_at = CachedClock.now();
        assert!(CachedClock.recent() >= forked_at && forked_at > started);
        builder().build().unwrap().next_id().unwrap()
    });

    let (generator, ..) = inherited.unwrap();
    assert_eq!(generator.layout().node(childs)?, 2, "the child's drop must not free node 1");
    assert!(generator.next_id()? > parents[2]);
    Ok(())
}
