mod clocks;
#[cfg(feature = "toml")]
mod config;
mod minting;
mod prefetcher;
mod registry;
#[cfg(feature = "scramble")]
mod scramble;
mod support;
