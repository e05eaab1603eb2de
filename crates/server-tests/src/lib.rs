//! What the test programs in `tests` share.

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use testbed::{Cluster, Options, Sql};

mod edition;
pub use edition::{Edition, on_both};

/// A server with the extension created, and the superuser's connection to it.
pub fn server(settings: &str) -> Result<(Cluster, Client)> {
    start(settings, false)
}

/// As [`server`], with a clock that [`Cluster::set_clock`] can move.
pub fn server_with_clock(settings: &str) -> Result<(Cluster, Client)> {
    start(settings, true)
}

fn start(settings: &str, fake_clock: bool) -> Result<(Cluster, Client)> {
    let settings = settings.to_owned();
    let cluster = Cluster::new(&Options { settings, fake_clock })?;
    let mut client = cluster.connect()?;
    client.run("CREATE EXTENSION snowflake_id")?;
    Ok((cluster, client))
}

/// Another database with the extension, and a connection to it.
pub fn database(cluster: &Cluster, name: &str) -> Result<Client> {
    cluster.connect()?.run(&format!("CREATE DATABASE {name}"))?;
    let mut client = cluster.connect_with(&format!("dbname={name}"))?;
    client.run("CREATE EXTENSION snowflake_id")?;
    Ok(client)
}

pub fn next(client: &mut Client) -> Result<i64> {
    client.value("SELECT snowflake_next()")
}

/// Asserts that `statement` fails with `code`, a hint, and a message that contains `cause`.
#[track_caller]
pub fn assert_refused(client: &mut Client, statement: &str, code: &SqlState, cause: &str) {
    let error = client.refusal(statement).unwrap();
    let explanation = format!("{} {}", error.message(), error.detail().unwrap_or_default());
    assert_eq!(error.code(), code, "{statement}: {error}");
    assert!(explanation.contains(cause), "{statement}: {error}");
    assert!(error.hint().is_some(), "{statement}: no hint in {error}");
}

/// Asserts that the query, which must return one boolean, returns true.
#[track_caller]
pub fn assert_holds(client: &mut Client, query: &str) {
    assert!(client.value::<bool>(query).unwrap(), "false: {query}");
}

/// The Rust examples of the manual.
#[cfg(doctest)]
#[allow(rustdoc::invalid_codeblock_attributes, reason = "some fences name a server")]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/configuration.md")]
struct Manual;
