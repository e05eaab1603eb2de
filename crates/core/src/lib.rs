#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod clock;
mod error;
mod fork;
mod generator;
mod id;
mod layout;
pub mod mint;
mod policy;
mod store;
mod time;

pub use clock::{CachedClock, Clock, CoarseClock, ManualClock, SystemClock};
pub use error::{Error, LayoutError, Result};
pub use generator::{Attempt, Generator, LocalGenerator};
pub use id::{Id, IdText};
pub use layout::{Field, Layout, LayoutKey, Node, ServerNodes};
pub use policy::{RollbackPolicy, Rules, SequenceStart, Verdict};
pub use store::{Grant, GrantRequest, Scope, Store};
pub use time::{UnixTime, parse_duration};
