mod file;
mod mark_file;
#[cfg(feature = "postgres")]
mod postgres;

pub use file::FileStore;
#[cfg(feature = "postgres")]
pub use postgres::{PostgresConfig, PostgresStore};
