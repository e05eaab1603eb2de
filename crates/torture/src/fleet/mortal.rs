use std::sync::{Arc, Mutex};
use std::time::Duration;

use snowflake_id_backends::{Error, Grant, GrantRequest, PostgresStore, Scope, Store, UnixTime};

/// A store that can be taken from under its generator, as if the process had stopped dead.
#[derive(Clone)]
pub(crate) struct Mortal(Arc<Mutex<Option<PostgresStore>>>);

impl Mortal {
    pub(crate) fn new(store: PostgresStore) -> Self {
        Self(Arc::new(Mutex::new(Some(store))))
    }

    /// The generator never reaches the server again. A snapshot of it would hold this.
    pub(crate) fn kill(&self) -> PostgresStore {
        self.0.lock().unwrap().take().expect("alive")
    }

    fn with<T>(
        &self,
        call: impl FnOnce(&mut PostgresStore) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.0.lock().unwrap().as_mut().map_or(Err(Error::Store("dead".into())), call)
    }
}

impl Store for Mortal {
    fn grant(&mut self, scope: &Scope, request: &GrantRequest) -> Result<Grant, Error> {
        self.with(|store| store.grant(scope, request))
    }

    fn release(&mut self, unused_from: UnixTime) -> Result<(), Error> {
        self.with(|store| store.release(unused_from))
    }

    fn idle_renewal(&self) -> Option<Duration> {
        self.with(|store| Ok(store.idle_renewal())).unwrap_or_default()
    }
}
