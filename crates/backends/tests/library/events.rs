use std::fs::{self, File};

use snowflake_id_backends::{Builder, Error, Grant, GrantRequest, Layout, UnixTime};

use crate::support::*;

#[test]
fn leases_failures_and_rollbacks_are_logged_once_each() -> anyhow::Result<()> {
    let host = Host::new();
    let log = host.folder.path().join("log");
    tracing_subscriber::fmt()
        .with_writer(File::create(&log)?)
        .with_ansi(false)
        .without_time()
        .init();

    let down = || Err(Error::Store("down".into()));
    let mut answers = [Ok(1), down(), down(), Err(Error::LeaseLost { node: 1 })].into_iter();
    let store = Scripted(move |request: &GrantRequest| {
        Ok(Grant::at_mark(answers.next().unwrap_or(Ok(2))?, UnixTime::MIN).extended(request))
    });
    // No other test has this layout, or this gap.
    let builder = Builder::new(1..=2, store).layout(Layout::PGEDGE);
    let generator = builder.clock(host.clock.clone()).build()?;
    host.clock.advance(SECOND * 2);
    while generator.next_id().is_err() {}
    host.clock.set(START - SECOND * 1232);
    draw(&generator, 10);
    drop(generator);

    let log = fs::read_to_string(log)?;
    let own = log.lines().filter(|line| line.contains("pgedge") || line.contains("1234s"));
    assert_eq!(
        own.map(str::trim).collect::<Vec<_>>(),
        [
            "INFO snowflake_id: lease taken layout=pgedge node=1",
            "WARN snowflake_id: the store is failing layout=pgedge error=the store failed: down",
            "WARN snowflake_id: lease lost layout=pgedge node=1",
            "INFO snowflake_id: lease moved layout=pgedge from=1 node=2",
            "INFO snowflake_id: the store has recovered layout=pgedge",
            "WARN snowflake_id: the clock is behind gap=1234s",
            "INFO snowflake_id: lease released layout=pgedge node=2",
        ]
    );
    Ok(())
}
