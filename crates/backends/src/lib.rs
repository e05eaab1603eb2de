#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod builder;
mod config;
mod prefetcher;
pub mod registry;
mod rollback;
#[cfg(feature = "scramble")]
mod scramble;
mod sequence;
mod store;

pub use builder::{Builder, default_rules};
pub use config::{ClockKind, GeneratorConfig, StoreConfig};
#[cfg(feature = "toml")]
pub use config::{Config, ConfigError};
pub use prefetcher::Prefetcher;
pub use rollback::Rollback;
#[cfg(feature = "scramble")]
pub use scramble::Scrambler;
pub use sequence::Sequence;
pub use snowflake_id_core::*;
pub use store::{FileStore, VolatileStore};
#[cfg(feature = "postgres")]
pub use store::{PostgresConfig, PostgresStore};

/// Splits `name(argument)` or `name`, in any letter case and spacing.
fn split_call(text: &str) -> Option<(String, Option<&str>)> {
    let (name, argument) = match text.split_once('(') {
        Some((name, rest)) => (name, Some(rest.trim_end().strip_suffix(')')?.trim())),
        None => (text, None),
    };
    Some((name.trim().to_ascii_lowercase(), argument))
}
