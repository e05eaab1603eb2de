mod file;
#[cfg(feature = "postgres")]
mod postgres;
mod suite;

mod volatile {
    use snowflake_id_backends::VolatileStore;

    crate::suite::against!(|run: &dyn Fn(&dyn Fn() -> VolatileStore)| run(&VolatileStore::new));
}
