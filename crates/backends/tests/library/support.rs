use std::time::Duration;

use snowflake_id_backends::{
    Builder, FileStore, Generator, Grant, GrantRequest, Id, ManualClock, Result, Scope, Store,
    UnixTime,
};
use tempfile::TempDir;

pub(crate) const START: UnixTime = UnixTime::from_millis(1_767_225_600_000);
pub(crate) const MILLISECOND: Duration = Duration::from_millis(1);
pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// A host: a state folder and a manual clock, which outlive its generators.
pub(crate) struct Host {
    pub(crate) folder: TempDir,
    pub(crate) clock: ManualClock,
}

impl Host {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), clock: ManualClock::new(START) }
    }

    pub(crate) fn on_real_clock(&self) -> Builder {
        Builder::new(7, FileStore::new(self.folder.path()))
    }

    pub(crate) fn builder(&self) -> Builder {
        self.on_real_clock().clock(self.clock.clone())
    }
}

/// A store whose answers are those of a function.
pub(crate) struct Scripted<F>(pub(crate) F);

impl<F: FnMut(&GrantRequest) -> Result<Grant> + Send> Store for Scripted<F> {
    fn grant(&mut self, _: &Scope, request: &GrantRequest) -> Result<Grant> {
        self.0(request)
    }

    fn release(&mut self, _: UnixTime) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn draw(generator: &Generator, count: usize) -> Vec<Id> {
    (0..count).map(|_| generator.next_id().unwrap()).collect()
}

pub(crate) fn time_of(generator: &Generator, id: Id) -> UnixTime {
    generator.layout().timestamp(id).unwrap()
}

#[track_caller]
pub(crate) fn assert_rising(ids: &[Id]) {
    assert!(ids.is_sorted_by(|a, b| a < b), "the IDs do not strictly increase");
}

#[track_caller]
pub(crate) fn assert_distinct(mut ids: Vec<Id>) {
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "an ID was minted twice");
}
