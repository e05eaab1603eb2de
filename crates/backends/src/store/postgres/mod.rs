mod certificate;
mod config;
mod connection;
mod holder;
mod lease;
mod nodes;
mod store;
mod table;
mod tls;
mod url;

pub use config::PostgresConfig;
pub use store::PostgresStore;
