//! The PostgreSQL store: the suite that every store passes, and what is particular to this one.

#[path = "../../../backends/tests/stores/suite.rs"]
mod suite;

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use snowflake_id_backends::{
    Builder, Clock, Error, Id, Layout, ManualClock, PostgresConfig, PostgresStore, Rollback,
};
use testbed::{Cluster, Options, Sql, eventually, output, unprivileged};

crate::suite::against!(|run: &dyn Fn(&dyn Fn() -> PostgresStore)| {
    let server = server().unwrap();
    run(&|| PostgresStore::new(server.url()));
});

fn server() -> Result<Cluster> {
    Cluster::new(&Options { settings: "synchronous_commit = off".into(), fake_clock: false })
}

fn clock() -> Result<ManualClock> {
    Ok(ManualClock::new("2026-01-01".parse()?))
}

#[test]
fn with_the_server_down_a_holder_finishes_its_grant_fails_and_recovers() -> Result<()> {
    let (mut server, clock) = (server()?, clock()?);
    let generator =
        Builder::new(1, PostgresStore::new(server.url())).clock(clock.clone()).build()?;
    server.crash()?;
    clock.advance(Duration::from_millis(999));
    let last = generator.next_id()?;
    clock.advance(Duration::from_millis(1));
    assert!(matches!(generator.next_id(), Err(Error::Store(why)) if why.contains("lease server")));

    server.start()?;
    // The grant was flushed before the crash, although the server commits asynchronously.
    let mark: i64 = server.connect()?.value("SELECT mark FROM snowflake_id_leases")?;
    assert!(mark >= clock.now().as_micros());
    eventually("it recovers", || Ok(generator.next_id().is_ok_and(|id| id > last)))
}

#[test]
fn a_holder_that_lost_its_node_moves_to_a_free_one() -> Result<()> {
    let (server, clock) = (server()?, clock()?);
    let build = |last| {
        Builder::new(1..=last, PostgresStore::new(server.url())).clock(clock.clone()).build()
    };
    let paused = build(2)?;
    server.connect()?.run("UPDATE snowflake_id_leases SET expires_at = now()")?;
    let (successor, stale) = (build(1)?.next_id()?, paused.next_id()?);
    assert!(stale < successor, "the old grant is still the paused holder's alone");

    let _keeps_node_1 = build(1)?;
    clock.advance(Duration::from_secs(2));
    let moved = paused.next_id()?;
    assert!(moved > stale);
    assert_eq!(Layout::TWITTER.node(moved)?, 2);
    Ok(())
}

#[test]
fn a_failover_that_loses_grants_rows_or_the_table_repeats_nothing() -> Result<()> {
    for table_was_replicated in [true, false] {
        let (primary, clock) = (server()?, clock()?);
        let build = |server: &Cluster, node| {
            let builder = Builder::new(node, PostgresStore::new(server.url()));
            builder.clock(clock.clone()).on_rollback(Rollback::Fail).build()
        };
        if table_was_replicated {
            build(&primary, 1)?.next_id()?;
        }
        let standby = primary.standby()?;
        standby.promote()?;
        for node in [1, 2] {
            let mut burst = vec![Id::default(); 8_000_000];
            build(&primary, node)?.fill(&mut burst)?;
            let next = build(&standby, node)?.next_id()?;
            assert!(next > burst[burst.len() - 1]);
            assert!(Layout::TWITTER.timestamp(next)? <= clock.now() + Duration::from_secs(2));
        }
    }
    Ok(())
}

#[test]
fn a_format_1_table_is_honoured_by_a_role_that_cannot_create_it() -> Result<()> {
    let server = server()?;
    let mut admin = server.connect()?;
    admin.run(
        r#"CREATE ROLE app LOGIN;
           CREATE SCHEMA "Le""ases";
           CREATE TABLE "Le""ases".snowflake_id_leases (
               layout text, node bigint, format smallint NOT NULL, granted_from bigint NOT NULL,
               mark bigint NOT NULL, timeline bigint NOT NULL, holder bigint,
               expires_at timestamptz NOT NULL, PRIMARY KEY (layout, node));
           INSERT INTO "Le""ases".snowflake_id_leases VALUES
               ('e1288834974657000-t1000-b22.12.0', 1, 1, 0, 1798909249825001, 1, 5, 'infinity'),
               ('e1288834974657000-t1000-b22.12.0', 2, 2, 0, 0, 1, NULL, now());
           GRANT USAGE ON SCHEMA "Le""ases" TO app;
           GRANT SELECT, INSERT, UPDATE ON "Le""ases".snowflake_id_leases TO app"#,
    )?;
    let mut config = PostgresConfig::from(format!("{} user=app", server.url()));
    config.schema = "Le\"ases".into();
    let build = |node| {
        Builder::new(node, PostgresStore::new(config.clone())).clock(clock().unwrap()).build()
    };
    let id = build(1)?.next_id()?;
    assert_eq!(Layout::TWITTER.timestamp(id)?.as_millis(), 1_798_909_249_826);
    assert!(matches!(build(2), Err(Error::DamagedState(why)) if why.contains("format 2")));

    let echoed: Id = admin.query_one("SELECT $1::bigint", &[&id])?.get(0);
    assert_eq!(echoed, id);
    assert!(admin.query_one("SELECT -1::bigint", &[])?.try_get::<_, Id>(0).is_err());
    Ok(())
}

#[test]
fn errors_never_show_the_password() -> Result<()> {
    let server = server()?;
    for rest in ["dbname=missing", "user=nobody", "port=1", "sslmode=hunter2", "hunter2"] {
        let config = PostgresConfig::from(format!("{} password=hunter2 {rest}", server.url()));
        let error = Builder::new(1, PostgresStore::new(config.clone())).build().unwrap_err();
        assert!(!format!("{error} {error:?} {config:?}").contains("hunter2"), "{error}");
    }
    Ok(())
}

#[test]
fn tls_checks_the_servers_certificate() -> Result<()> {
    let mut server = server()?;
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                   -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 \
                   -addext basicConstraints=critical,CA:FALSE -keyout server.key -out server.crt";
    let mut openssl = Command::new("openssl");
    output(unprivileged(openssl.args(request.split_whitespace()).current_dir(server.data())))?;
    server.stop()?;
    server.configure("ssl = on")?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    server.listen_on_loopback(port)?;

    let mut config = PostgresConfig::from(format!("postgres://postgres@127.0.0.1:{port}/postgres"));
    let unknown_issuer = Builder::new(1, PostgresStore::new(config.clone())).build().unwrap_err();
    assert!(unknown_issuer.to_string().contains("root_cert"), "{unknown_issuer}");
    config.root_cert = Some(server.data().join("server.crt"));
    let _generator = Builder::new(1, PostgresStore::new(config)).build()?;
    assert_eq!(server.connect()?.value::<i64>("SELECT count(*) FROM pg_stat_ssl WHERE ssl")?, 1);
    Ok(())
}
