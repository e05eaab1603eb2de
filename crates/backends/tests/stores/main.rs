//! The PostgreSQL store runs the same suite in `server-tests`, so that these need no server.

mod file;
mod suite;

mod volatile {
    use snowflake_id_backends::VolatileStore;

    crate::suite::against!(|run: &dyn Fn(&dyn Fn() -> VolatileStore)| run(&VolatileStore::new));
}
