use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, database, next, server, server_with_clock};
use testbed::{Sql, eventually};

const NEXT: &str = "SELECT snowflake_next()";
const NO_MARK_LOCK: &str =
    "SELECT count(*) = 0 FROM pg_locks WHERE locktype = 'object' AND mode = 'ExclusiveLock'";

#[test]
fn it_is_refused_wherever_nextval_is_and_leaves_lastval_alone() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    client.run("CREATE SEQUENCE s START 42; SELECT nextval('s')")?;
    for mint in [NEXT, "SELECT snowflake_next('js53')", "SELECT snowflake_next_batch(1)"] {
        client.run(&format!("BEGIN; {mint}; SET TRANSACTION READ ONLY"))?;
        assert_eq!(client.refusal(mint)?.code(), &SqlState::READ_ONLY_SQL_TRANSACTION);
        client.run("ROLLBACK")?;
    }
    assert_holds(&mut client, "SELECT lastval() = 42");
    Ok(())
}

#[test]
fn subtransactions_and_prepared_transactions_hold_nothing_up() -> Result<()> {
    let (mut cluster, mut client) = server_with_clock("max_prepared_transactions = 2")?;
    client.run("BEGIN; SAVEPOINT s")?;
    let in_savepoint = next(&mut client)?;
    client.run("ROLLBACK TO s")?;
    let prepared = next(&mut client)?;
    client.run("PREPARE TRANSACTION 'p'")?;
    assert!(prepared > in_savepoint);
    assert_holds(&mut client, NO_MARK_LOCK);

    cluster.set_clock("+10")?;
    let renewed = next(&mut cluster.connect()?)?;
    cluster.crash()?;
    cluster.set_clock("-60")?;
    cluster.start()?;
    let mut client = cluster.connect()?;
    client.run("ROLLBACK PREPARED 'p'")?;
    assert!(next(&mut client)? > renewed);
    Ok(())
}

#[test]
fn an_error_during_a_renewal_leaves_no_lock_and_no_borrowed_rights() -> Result<()> {
    let (cluster, mut admin) = server("")?;
    admin.run("CREATE ROLE app LOGIN")?;
    let mut app = cluster.connect_with("user=app")?;
    // This blocks the renewal after it has taken its lock and become the sequences' owner.
    admin.run("BEGIN; ALTER SEQUENCE snowflake_id_state.run CACHE 1")?;
    app.run("BEGIN; SET LOCAL statement_timeout = '200ms'; SAVEPOINT s")?;
    assert_eq!(app.refusal(NEXT)?.code(), &SqlState::QUERY_CANCELED);
    app.run("ROLLBACK TO s; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = '20ms'")?;
    app.run("DO $$ BEGIN PERFORM snowflake_next(); RAISE 'not blocked'; EXCEPTION WHEN lock_not_available THEN END $$")?;
    assert_holds(&mut app, "SELECT current_user = 'app'");
    assert_holds(&mut admin, NO_MARK_LOCK);
    admin.run("ROLLBACK")?;
    assert!(next(&mut app)? > 0);
    Ok(())
}

#[test]
fn drop_extension_waits_for_minters_and_a_new_one_carries_on() -> Result<()> {
    let (mut cluster, mut admin) = server_with_clock("")?;
    let mut writer = cluster.connect()?;
    writer.run("BEGIN")?;
    cluster.set_clock("+60")?;
    let before = next(&mut writer)?;
    cluster.set_clock("+0")?;
    admin.run("SET lock_timeout = '50ms'")?;
    assert_eq!(admin.refusal("DROP EXTENSION snowflake_id")?.code(), &SqlState::LOCK_NOT_AVAILABLE);
    writer.run("COMMIT")?;
    admin
        .run("SET lock_timeout = 0; DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id")?;

    let after = next(&mut writer)?;
    assert!(after > before);
    cluster.crash()?;
    cluster.start()?;
    assert!(next(&mut cluster.connect()?)? > after);
    Ok(())
}

#[test]
fn dropping_databases_and_extensions_does_not_disturb_other_minters() -> Result<()> {
    let (cluster, mut client) = server("fsync = off")?;
    let is_done = AtomicBool::new(false);
    let churn = || -> Result<()> {
        for _ in 0..3 {
            let mut doomed = database(&cluster, "doomed")?;
            doomed.run("SELECT snowflake_next(); DROP EXTENSION snowflake_id; CREATE EXTENSION snowflake_id")?;
            let endless =
                thread::spawn(move || doomed.run("SELECT snowflake_next_batch(10000000, 'js53')"));
            let mut admin = cluster.connect()?;
            let is_waiting = "SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'Extension' AND datname = 'doomed'";
            eventually("it waits for the clock", || admin.value(is_waiting))?;
            admin.run("DROP DATABASE doomed WITH (FORCE)")?;
            assert!(endless.join().unwrap().is_err());
        }
        Ok(())
    };
    thread::scope(|scope| {
        let churning = scope.spawn(|| (churn(), is_done.store(true, SeqCst)).0);
        let mut last = 0;
        while !is_done.load(SeqCst) {
            let id = next(&mut client)?;
            assert!(id > last);
            last = id;
        }
        churning.join().unwrap()
    })
}
