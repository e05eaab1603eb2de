#[cfg(feature = "async")]
mod awaitable;
mod handle;
mod local;
mod renewer;
mod shared;
mod supply;

pub use handle::{Attempt, Generator, Status};
pub use local::LocalGenerator;
