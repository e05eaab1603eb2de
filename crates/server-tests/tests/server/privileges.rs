use anyhow::Result;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, server};
use testbed::{Cluster, Options, Sql};

const INSERT: &str = "INSERT INTO t DEFAULT VALUES";
const NODE: &str = "SELECT snowflake_node(snowflake_next())";

#[test]
fn insert_is_all_that_a_role_needs_and_all_that_it_gets() -> Result<()> {
    let cluster = Cluster::new(&Options::default())?;
    // Defaults that would open the internals, and close the interface, if they were left to apply.
    cluster.connect()?.run(
        "CREATE ROLE app LOGIN;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO app;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO app;
         ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO app;
         CREATE EXTENSION snowflake_id;
         GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO app;
         CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake_next())",
    )?;
    let mut app = cluster.connect_with("user=app")?;
    app.run(INSERT)?;
    assert_holds(&mut app, "SELECT current_user = 'app' AND mark > now() FROM snowflake_status");
    for statement in [
        "SELECT setval('snowflake_id_state.mark', 1)",
        "SELECT nextval('snowflake_id_state.nodes')",
        "ALTER SEQUENCE snowflake_id_state.mark RESTART",
        "TRUNCATE snowflake_id_state.history",
        "CREATE TABLE snowflake_id_state.t ()",
        "DELETE FROM snowflake_id_state.layouts",
        "SELECT snowflake_create_layout('x', 'timestamp:41,sequence:12', '2020-01-01')",
        "SELECT snowflake_create_layout('x', 'timestamp:41,sequence:12', now())",
        "SELECT snowflake_drop_layout('x')",
        "SELECT snowflake_advance(1)",
        "SELECT snowflake_reset()",
        "ALTER SYSTEM SET snowflake_id.node = 1",
    ] {
        assert_eq!(
            app.refusal(statement)?.code(),
            &SqlState::INSUFFICIENT_PRIVILEGE,
            "{statement}"
        );
    }
    // A long tick must not be a way to push the mark.
    app.run("SELECT snowflake_next('timestamp:20,sequence:12;epoch=2020-01-01;tick=1d')")?;
    assert_holds(&mut app, "SELECT mark < now() + '3 s' FROM snowflake_status");
    Ok(())
}

#[test]
fn closed_default_privileges_do_not_close_the_default() -> Result<()> {
    let cluster = Cluster::new(&Options::default())?;
    cluster.connect()?.run(
        "CREATE ROLE app LOGIN;
         ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
         CREATE SCHEMA \"Odd Place\";
         CREATE EXTENSION snowflake_id SCHEMA \"Odd Place\";
         SELECT \"Odd Place\".snowflake_create_layout('x', 'timestamp:41,sequence:12', '2020-01-01');
         CREATE TABLE t (id bigint DEFAULT \"Odd Place\".snowflake_next('x'));
         REVOKE ALL ON SCHEMA snowflake_id_state FROM PUBLIC;
         REVOKE ALL ON ALL SEQUENCES IN SCHEMA snowflake_id_state FROM PUBLIC;
         GRANT INSERT ON t TO app",
    )?;
    let mut app = cluster.connect_with("user=app")?;
    app.run(INSERT)?;
    app.run(INSERT)?;
    assert_eq!(cluster.connect()?.value::<i64>("SELECT count(DISTINCT id) FROM t")?, 2);
    Ok(())
}

#[test]
fn the_state_schema_may_exist_already_if_it_is_empty_and_a_superusers() -> Result<()> {
    let cluster = Cluster::new(&Options::default())?;
    let (mut admin, create) = (cluster.connect()?, "CREATE EXTENSION snowflake_id");
    admin.run("CREATE ROLE app; CREATE SCHEMA snowflake_id_state AUTHORIZATION app")?;
    assert_refused(&mut admin, create, &SqlState::DUPLICATE_SCHEMA, "that a superuser owns");
    admin.run(
        "ALTER SCHEMA snowflake_id_state OWNER TO postgres; CREATE TABLE snowflake_id_state.t ()",
    )?;
    assert_refused(&mut admin, create, &SqlState::DUPLICATE_SCHEMA, "not an empty one");
    admin.run(&format!("DROP TABLE snowflake_id_state.t; {create}; SELECT snowflake_next()"))
}

#[test]
fn no_route_lets_a_connection_choose_its_node() -> Result<()> {
    let (cluster, mut admin) = server("snowflake_id.node = 7")?;
    admin.run("CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA public TO app")?;
    let connect = |options: &str| cluster.connect_with(&format!("user=app {options}"));

    // Before the library is loaded these succeed, on a placeholder.
    for attempt in [
        "SET snowflake_id.node = 1",
        "SELECT set_config('SNOWFLAKE_ID.NODE', '', false)",
        "BEGIN; SET LOCAL snowflake_id.node = 1",
        "SET snowflake_id.node = 1; RESET ALL",
    ] {
        let mut app = connect("")?;
        app.run(attempt)?;
        assert_eq!(app.value::<i64>(NODE)?, 7, "{attempt}");
        app.run("ROLLBACK; DISCARD PLANS; RESET ALL")?;
        assert_eq!(app.refusal(attempt)?.code(), &SqlState::CANT_CHANGE_RUNTIME_PARAM);
        app.run("ROLLBACK")?;
        assert_eq!(app.value::<i64>(NODE)?, 7, "{attempt}");
    }
    assert!(connect("")?.run("ALTER ROLE app SET snowflake_id.node = 1").is_err());

    let hidden = |client: &mut postgres::Client| {
        assert_refused(
            client,
            NODE,
            &SqlState::CANT_CHANGE_RUNTIME_PARAM,
            "hides the server's value",
        );
    };
    for option in [
        "snowflake_id.node=1",
        "snowflake_id.node=",
        "Snowflake_ID.Node=0",
        "snowflake_id.max_lead=1h",
    ] {
        let mut app = connect(&format!("options='-c {option}'"))?;
        hidden(&mut app);
        app.run("DISCARD ALL")?;
        hidden(&mut app);
    }
    cluster.connect()?.run("ALTER DATABASE postgres SET snowflake_id.node = 1")?;
    hidden(&mut connect("")?);
    Ok(())
}

#[test]
fn the_databases_owner_may_name_layouts_and_its_search_path_is_not_trusted() -> Result<()> {
    let (cluster, mut admin) = server("")?;
    admin.run("CREATE ROLE owner LOGIN; ALTER DATABASE postgres OWNER TO owner")?;
    let mut owner = cluster.connect_with("user=owner")?;
    owner.run(
        "CREATE SCHEMA mine;
         CREATE FUNCTION mine.lower(text) RETURNS text LANGUAGE sql AS $$ SELECT 'shadowed' $$;
         CREATE FUNCTION mine.never(text, text) RETURNS boolean LANGUAGE sql AS $$ SELECT false $$;
         CREATE OPERATOR mine.= (FUNCTION = mine.never, LEFTARG = text, RIGHTARG = text);
         SET search_path = mine, pg_catalog, public;
         SELECT snowflake_create_layout('orders', 'timestamp:41,sequence:12', '2020-01-01')",
    )?;
    assert_holds(&mut owner, "SELECT snowflake_next('orders') > 0");
    owner.run("SELECT snowflake_drop_layout('orders')")?;
    assert_eq!(
        owner.refusal("SELECT snowflake_reset()")?.code(),
        &SqlState::INSUFFICIENT_PRIVILEGE
    );
    Ok(())
}

#[test]
fn every_function_is_described_and_pins_its_search_path() -> Result<()> {
    let (_cluster, mut client) = server("")?;
    let members = "SELECT p.oid::regprocedure::text FROM pg_proc AS p
                   JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e'
                   JOIN pg_extension AS e ON e.oid = refobjid AND extname = 'snowflake_id'
                   JOIN pg_language AS l ON l.oid = prolang";
    assert!(client.column::<String>(members)?.len() > 20);
    for fault in [
        "pronamespace = extnamespace AND obj_description(p.oid, 'pg_proc') IS NULL",
        "lanname IN ('sql', 'plpgsql') AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (proconfig), false)",
        "lanname = 'c' AND NOT proisstrict",
        "(pronamespace = extnamespace OR lanname = 'c') AND provolatile = 'i' AND proparallel <> 's'",
    ] {
        assert_eq!(
            client.column::<String>(&format!("{members} WHERE {fault}"))?,
            [""; 0],
            "{fault}"
        );
    }
    Ok(())
}
