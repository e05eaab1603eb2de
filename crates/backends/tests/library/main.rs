#[cfg(feature = "async")]
mod awaiting;
mod clocks;
#[cfg(feature = "toml")]
mod config;
mod events;
mod minting;
mod prefetcher;
mod registry;
mod renewals;
#[cfg(feature = "scramble")]
mod scramble;
mod support;
