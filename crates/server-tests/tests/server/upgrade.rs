//! What 0.1.0 stored opens whole. The files in `format_1` were written by commit 1f16492: its
//! install script, dumps of two databases, and the two sequences that a dump leaves out.

use std::fs;

use anyhow::Result;
use postgres::Client;
use postgres::error::SqlState;
use server_tests::{assert_holds, assert_refused, database, next};
use testbed::{Cluster, Copy, Options, Sql};

const INSTALL_SCRIPT: &str = include_str!("format_1/snowflake_id--0.1.0.sql");
const SHOP: &str = include_str!("format_1/shop.sql");
const SHOP_UNDUMPED: &str = include_str!("format_1/shop_undumped.sql");
/// Node 0 minted in 2060. Then `snowflake_reset()` retired it, and node 7 went on in 2027.
const RETIRED: &str = include_str!("format_1/retired.sql");
const UPDATE: &str = "ALTER EXTENSION snowflake_id UPDATE";

/// A server whose clock is years behind the files' IDs, after running `scripts`.
fn server(settings: &str, scripts: &[&str]) -> Result<(Cluster, Client)> {
    let cluster = Cluster::new(&Options { settings: settings.to_owned(), fake_clock: true })?;
    let folder = cluster.installation().share.join("extension");
    let draft = folder.join(cluster.folder().file_name().unwrap());
    fs::write(&draft, INSTALL_SCRIPT)?;
    fs::rename(draft, folder.join("snowflake_id--0.1.0.sql"))?;
    cluster.set_clock("2025-06-01 00:00:00")?;
    for script in scripts {
        cluster.connect()?.run(script)?;
    }
    let client = cluster.connect()?;
    Ok((cluster, client))
}

const OLD: &str = "CREATE EXTENSION snowflake_id VERSION '0.1.0'";

/// Returns the node of a new row, whose IDs must be above all others.
fn insert_into_shop(client: &mut Client) -> Result<i64> {
    let row = client.query_one(
        "INSERT INTO orders DEFAULT VALUES
         RETURNING (id, event) > (SELECT max(id), 0 FROM orders) AND event > (SELECT max(event) FROM orders),
                   snowflake_node(id)",
        &[],
    )?;
    assert!(row.get::<_, bool>(0));
    assert_holds(
        client,
        "SELECT count(*) > 3 AND min(snowflake_node(event, 'events')) = 0 FROM orders",
    );
    Ok(row.get(1))
}

#[test]
fn a_database_keeps_node_0_before_and_after_its_update_until_it_is_copied() -> Result<()> {
    // As after the restore of an older dump: only the flushed mark covers the IDs.
    let lowered = "SELECT setval('snowflake_id_state.mark', 1)";
    for mints_before_update in [true, false] {
        let (mut cluster, mut client) = server("", &[OLD, SHOP, SHOP_UNDUMPED, lowered])?;
        if mints_before_update {
            assert_eq!(insert_into_shop(&mut client)?, 0);
            assert_holds(
                &mut client,
                "SELECT bool_and(node = 0 AND problem IS NULL) FROM snowflake_status",
            );
        }
        client.run(UPDATE)?;
        assert_eq!(insert_into_shop(&mut client)?, 0);
        cluster.crash()?;
        cluster.set_clock("-400d")?;
        cluster.start()?;
        assert_eq!(insert_into_shop(&mut cluster.connect()?)?, 0);
        let copy = Copy::CopiedFolder.of(&mut cluster)?;
        assert!((512..768).contains(&insert_into_shop(&mut copy.connect()?)?));
    }
    Ok(())
}

#[test]
fn a_dump_restores_as_a_copy() -> Result<()> {
    let (_cluster, mut client) = server("", &[SHOP])?;
    assert!((512..768).contains(&insert_into_shop(&mut client)?));
    Ok(())
}

#[test]
fn a_retired_node_stays_retired_in_a_database_and_in_a_dump() -> Result<()> {
    for scripts in [&[OLD, RETIRED, UPDATE][..], &[OLD, RETIRED], &[RETIRED]] {
        let (cluster, mut client) = server("snowflake_id.node = 0", scripts)?;
        let code = &SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE;
        for call in ["SELECT snowflake_next()", "SELECT snowflake_next('mastodon')"] {
            assert_refused(&mut client, call, code, "retired node 0 until 2060-01-02");
        }
        cluster.configure("snowflake_id.node = 7")?;
        cluster.reload()?;
        let id = next(&mut client)?;
        assert_holds(
            &mut client,
            &format!("SELECT {id} BETWEEN min(id) + 1 AND max(id) - 1 FROM orders"),
        );
    }
    Ok(())
}

const OBJECTS: &str = "
    SELECT concat_ws(E'\\n', pg_describe_object(classid, objid, 0), description,
        pg_get_functiondef(pg_proc.oid), proacl, pg_get_viewdef(pg_class.oid), relacl, typacl,
        (SELECT string_agg(format('%s %s %s', attname, atttypid::regtype, attnotnull), ', ' ORDER BY attnum)
         FROM pg_attribute WHERE attrelid = pg_class.oid AND attnum > 0),
        objid = ANY (extconfig))
    FROM pg_extension JOIN pg_depend ON refobjid = pg_extension.oid AND deptype = 'e'
    LEFT JOIN pg_description ON (classoid, objoid) = (classid, objid)
    LEFT JOIN pg_proc ON (classid, objid) = ('pg_proc'::regclass, pg_proc.oid)
    LEFT JOIN pg_class ON (classid, objid) = ('pg_class'::regclass, pg_class.oid)
    LEFT JOIN pg_type ON (classid, objid) = ('pg_type'::regclass, pg_type.oid)
    WHERE extname = 'snowflake_id' ORDER BY 1";

#[test]
fn an_updated_extension_has_the_same_objects_as_a_new_one() -> Result<()> {
    let wide_open = "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC";
    let (cluster, mut client) = server("", &[OLD, wide_open, UPDATE])?;
    let new = database(&cluster, "new")?.column::<String>(OBJECTS)?;
    let updated = client.column::<String>(OBJECTS)?;
    for (updated, new) in updated.iter().zip(&new) {
        assert_eq!(updated, new);
    }
    assert!(updated.len() == new.len() && new.len() > 50);
    Ok(())
}

#[test]
fn an_update_keeps_what_was_granted_and_what_was_built_on_the_views() -> Result<()> {
    let own = "CREATE ROLE app;
               GRANT EXECUTE ON FUNCTION snowflake_drop_layout TO app;
               CREATE VIEW health AS SELECT * FROM snowflake_status";
    let (_cluster, mut client) = server("", &[OLD, own, UPDATE])?;
    assert_holds(
        &mut client,
        "SELECT has_function_privilege('app', 'snowflake_drop_layout(text)', 'EXECUTE')
                AND NOT has_function_privilege('app', 'snowflake_reset()', 'EXECUTE') AND node >= 512
         FROM health",
    );
    Ok(())
}
