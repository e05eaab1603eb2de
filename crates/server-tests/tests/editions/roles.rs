use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use anyhow::Result;
use postgres::error::SqlState;
use server_tests::assert_holds;
use testbed::{Cluster, Sql, eventually, install_plain_sql, output, supervised, unprivileged};

use crate::support::{bare_server, plain_server};

const TABLE: &str = "CREATE ROLE app LOGIN;
    CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next(), small bigint DEFAULT snowflake_next('js53'));
    GRANT INSERT ON t TO app";

#[test]
fn a_role_with_only_insert_mints_and_cannot_move_anything() -> Result<()> {
    let (cluster, mut client) = bare_server()?;
    client.run(
        "CREATE ROLE installer;
         ALTER DEFAULT PRIVILEGES FOR ROLE installer GRANT ALL ON SEQUENCES TO PUBLIC;
         ALTER DEFAULT PRIVILEGES FOR ROLE installer GRANT ALL ON TABLES TO PUBLIC;
         ALTER DEFAULT PRIVILEGES FOR ROLE installer GRANT ALL ON SCHEMAS TO PUBLIC;
         ALTER DEFAULT PRIVILEGES FOR ROLE installer REVOKE ALL ON FUNCTIONS FROM PUBLIC;
         ALTER DEFAULT PRIVILEGES FOR ROLE installer REVOKE ALL ON TYPES FROM PUBLIC",
    )?;
    install_plain_sql(&mut client, &[])?;
    client.run(TABLE)?;
    let mut app = cluster.connect_with("user=app")?;
    app.run("INSERT INTO t DEFAULT VALUES; SELECT snowflake_decode(unnest(snowflake_next_batch(2))); TABLE snowflake_status")?;
    output(cluster.command("pg_dump").args(["-Uapp", "-Tt", "postgres"]))?;

    let mut attempts: Vec<String> = client.column(
        "SELECT format(call, oid::regclass) FROM pg_class, unnest(ARRAY['SELECT nextval(%L)', 'SELECT setval(%L, 1)']) AS call
         WHERE relkind = 'S' AND relnamespace = 'snowflake_id_state'::regnamespace",
    )?;
    assert!(attempts.len() > 50);
    attempts.extend(
        [
            "SELECT snowflake_advance(1)",
            "SELECT snowflake_id_state.settle(1)",
            "SELECT snowflake_id_state.reserve(snowflake_id_state.open('twitter'), 9, 0)",
            "DO $$ BEGIN LOCK snowflake_id_state.turn IN SHARE MODE; END $$",
            "INSERT INTO snowflake_id_state.history VALUES (1, 1, '', 1, 1)",
            "CREATE TABLE snowflake_id_state.mine ()",
        ]
        .map(String::from),
    );
    for attempt in attempts {
        assert_eq!(app.refusal(&attempt)?.code(), &SqlState::INSUFFICIENT_PRIVILEGE, "{attempt}");
    }
    Ok(())
}

#[test]
fn a_callers_search_path_does_not_reach_into_the_functions() -> Result<()> {
    let (cluster, mut client) = plain_server(&[])?;
    // A schema whose operators and functions shadow the built-in ones, and fail when they are called.
    client.run(
        "CREATE SCHEMA shadow;
         GRANT USAGE ON SCHEMA shadow TO PUBLIC;
         DO $$ DECLARE f record; BEGIN
             FOR f IN SELECT oid, proname, oidvectortypes(proargtypes) AS types, prorettype::regtype AS result FROM pg_proc
                 WHERE proname IN ('nextval', 'setval', 'clock_timestamp', 'pg_sequence_last_value', 'date_bin')
                    OR oid IN (SELECT oprcode FROM pg_operator WHERE oprleft = ANY ('{int8,text}'::regtype[]) AND oprright = ANY ('{int8,int4,text}'::regtype[]))
             LOOP
                 EXECUTE format('CREATE FUNCTION shadow.%I(%s) RETURNS %s LANGUAGE plpgsql AS $f$ BEGIN RAISE ''shadowed''; END $f$', f.proname, f.types, f.result);
                 EXECUTE (SELECT coalesce(string_agg(format('CREATE OPERATOR shadow.%s (FUNCTION = shadow.%I, LEFTARG = %s, RIGHTARG = %s)',
                                 oprname, f.proname, oprleft::regtype, oprright::regtype), ';'), '') FROM pg_operator WHERE oprcode = f.oid);
             END LOOP;
         END $$",
    )?;
    let mut user = cluster.connect()?;
    user.run("SET search_path = shadow, pg_catalog, public; CREATE TYPE pg_temp.text AS ()")?;
    assert_eq!(user.refusal("SELECT 1::bigint + 1")?.message(), "shadowed");
    user.run(
        "SELECT snowflake_decode(snowflake_next()), snowflake_next('JS53'), snowflake_next('js53', 1), snowflake_next_batch(3),
                snowflake_from_text(snowflake_to_text(n)), snowflake_compose(now(), n, n), snowflake_advance(n)
         FROM generate_series(1, 3) AS n;
         TABLE snowflake_status; TABLE snowflake_layouts",
    )
}

/// PgBouncer in transaction mode, on a socket beside the server's.
struct Pooler(Child);

impl Pooler {
    const OPTIONS: &str = "port=6432 user=app";

    fn start(cluster: &Cluster) -> Result<Self> {
        let folder = cluster.folder().display();
        fs::write(cluster.folder().join("users"), "\"app\" \"\"")?;
        fs::write(
            cluster.folder().join("pooler.ini"),
            format!(
                "[databases]\npostgres = host={folder}\n[pgbouncer]\nlisten_port = 6432\nunix_socket_dir = {folder}\n\
                 auth_type = trust\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n"
            ),
        )?;
        let mut command = Command::new("pgbouncer");
        command.env("PATH", "/usr/sbin:/usr/bin").arg("pooler.ini").current_dir(cluster.folder());
        Ok(Self(
            supervised(unprivileged(&mut command), libc::SIGKILL).stderr(Stdio::null()).spawn()?,
        ))
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn it_works_through_a_transaction_pooler_and_leaves_nothing_in_a_connection() -> Result<()> {
    let (cluster, mut client) = plain_server(&[])?;
    client.run(TABLE)?;
    let _pooler = Pooler::start(&cluster)?;
    let url = cluster.url().replace("port=5432 user=postgres", Pooler::OPTIONS);
    let connect = || postgres::Client::connect(&url, postgres::NoTls);
    eventually("the pooler answers", || Ok(connect().is_ok()))?;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut app = connect().unwrap();
                for _ in 0..100 {
                    app.run("INSERT INTO t DEFAULT VALUES; INSERT INTO t SELECT unnest(snowflake_next_batch(4))").unwrap();
                }
            });
        }
    });
    assert_holds(&mut client, "SELECT count(DISTINCT small) = 4000 FROM t");
    assert_holds(&mut client, "SELECT count(DISTINCT pid) BETWEEN 1 AND 3 AND count(locktype) = 0
                               FROM pg_stat_activity LEFT JOIN pg_locks USING (pid) WHERE usename = 'app'");
    Ok(())
}
