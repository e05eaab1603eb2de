//! What the extension decides, apart from how PostgreSQL stores it.
//!
//! Each database stores a [`Record`], and the server stores a [`ServerFile`]. From those and a clock
//! reading, the [`Run`] in shared memory works out what to write and what may be minted. The
//! functions [`join`], [`renew`] and [`reset`] put the writes in order, through a [`Host`]: the
//! extension is one, and the simulation in `tests` is another.

mod choice;
mod history;
mod lanes;
mod protocol;
mod request;
mod run;
mod server_file;
mod setting;

pub use history::{Event, History, Identity, Kind};
pub use lanes::Lane;
pub use protocol::{Host, join, renew, reset, stretch};
pub use request::{Ask, Demand, Nodes, Permit, Record, Refusal, Reset};
pub use run::Run;
pub use server_file::ServerFile;
