//! A layout of your own, checked at compile time, with the core crate alone.

use std::time::Duration;

use snowflake_id_core::{Error, Layout, UnixTime};

const EVENTS: Layout = match Layout::new(
    &[("timestamp", 39), ("region", 4), ("sequence", 14), ("host", 6)],
    UnixTime::from_millis(1_735_689_600_000),
    Duration::from_millis(10),
) {
    Ok(layout) => layout,
    Err(_) => panic!("invalid layout"),
};

fn main() -> Result<(), Error> {
    println!("{EVENTS}");
    println!("{} nodes, {} IDs a second each", EVENTS.node_count(), EVENTS.ids_per_second());
    println!("until {}", EVENTS.expiry());

    let id = EVENTS.compose("2026-03-01T12:00:00Z".parse()?, 130, 7)?;
    println!("{id} is from {}", EVENTS.timestamp(id)?);
    for field in &EVENTS.fields()[1..] {
        println!("  {} = {}", field.name(), field.value(id));
    }
    Ok(())
}
