//! Each test has one thread, so a call that blocked it would never be let go.

use std::sync::mpsc;

use snowflake_id_backends::{
    Builder, Clock, Error, FileStore, Grant, GrantRequest, Prefetcher, UnixTime,
};

use crate::support::*;

#[tokio::test]
async fn building_and_minting_wait_for_the_store_without_blocking() -> anyhow::Result<()> {
    let (clock, (answers, gate)) = (Host::new().clock, mpsc::channel());
    let store = Scripted(move |request: &GrantRequest| {
        gate.recv().map_err(|error| Error::store("gate", error))?;
        Ok(Grant::at_mark(1, UnixTime::MIN).extended(request))
    });
    let answer = async || answers.send(());
    let builder = Builder::new(1, store).clock(clock.clone());
    let generator = tokio::join!(biased; builder.build_async(), answer()).0?;
    let first = generator.next_id_async().await?;
    clock.advance(SECOND * 2);
    let second = tokio::join!(biased; generator.next_id_async(), answer()).0?;
    assert!(second > first);

    drop(answers);
    clock.advance(SECOND * 2);
    assert!(matches!(generator.next_id_async().await, Err(Error::Store(_))));
    Ok(())
}

#[tokio::test]
async fn a_burst_waits_for_the_clock_and_closing_frees_the_node() -> anyhow::Result<()> {
    let host = Host::new();
    let generator = host.builder().max_lead(MILLISECOND).build_async().await?;
    let mut ids = Vec::new();
    for _ in 0..20_000 {
        ids.push(generator.next_id_async().await?);
    }
    assert_rising(&ids);
    assert!(host.clock.now() > START);
    ids.push(Prefetcher::new(&generator, 16, SECOND)?.next_id_async().await?);

    let successor = Builder::new(7, FileStore::new(host.folder.path())).build_async();
    let (successor, ()) = tokio::join!(biased; successor, generator.close_async());
    ids.push(tokio::spawn(async { successor?.next_id_async().await }).await??);
    assert_distinct(ids);
    Ok(())
}
