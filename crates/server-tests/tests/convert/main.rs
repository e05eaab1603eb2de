//! `snowflake_convert`, called by an ordinary role that owns its database.

mod keys;
mod obstacles;
mod order;
mod shop;
