//! The extension, tested as its users meet it: through real servers and connections.

mod bulk;
mod clocks;
mod crashes;
mod dumps;
mod functions;
mod layouts;
mod minting;
mod privileges;
mod replication;
mod reset;
mod settings;
mod transactions;
