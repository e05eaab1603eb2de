#[cfg(feature = "toml")]
mod file;
mod generator;
#[cfg(feature = "toml")]
mod tables;

#[cfg(feature = "toml")]
pub use file::{Config, ConfigError};
pub use generator::{ClockKind, GeneratorConfig, StoreConfig, default_rules};
