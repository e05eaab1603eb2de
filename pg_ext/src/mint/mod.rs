//! Minting inside a server: one cursor for each layout in shared memory, one mark for each
//! database in the WAL, and one minter for each layout in each connection.

mod health;
mod mark;
mod reset;
mod server;
mod session;
mod slots;
mod subscriber;

pub(crate) use health::status;
pub(crate) use reset::reset;
pub(crate) use server::reserve_shared_memory;
pub(crate) use session::{Session, settings_changed};
