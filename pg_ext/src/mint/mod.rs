//! Minting inside a server. The crate `server-state` decides what may be minted, and this is
//! PostgreSQL's part: reading, writing and locking. Each module uses only those listed before it.
//!
//! | module | holds |
//! |---|---|
//! | `database`, `data_directory` | what each database stores, and what the server does |
//! | `cursors`, `server` | shared memory |
//! | `renewal` | getting a permit to mint |
//! | `generator`, `places` | a connection's minting in one layout, and its last few of those |
//! | `health`, `reset` | `snowflake_status` and `snowflake_reset()` |

mod cursors;
mod data_directory;
mod database;
mod generator;
mod health;
mod places;
mod renewal;
mod reset;
mod server;

pub(crate) use data_directory::identity;
pub(crate) use generator::NodeFrom;
pub(crate) use health::status;
pub(crate) use places::Place;
pub(crate) use reset::reset;
