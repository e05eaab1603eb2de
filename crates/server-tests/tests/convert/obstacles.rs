//! What does not convert is named, by a dry run too, and nothing changes.

use anyhow::Result;
use postgres::error::SqlState;
use testbed::Sql;

use crate::shop::{Shop, assert_mints};

const ORDERS: &str = "
    CREATE TABLE orders (id serial PRIMARY KEY, total int);
    CREATE TABLE lines (order_id int REFERENCES orders);
    INSERT INTO orders DEFAULT VALUES";
const KEY: &str = "'orders', 'id'";

#[test]
fn each_dependent_object_is_named_and_dropping_it_is_enough() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    let cases = [
        ("CREATE VIEW v AS SELECT id FROM orders", "view public.v depends", "DROP VIEW v"),
        (
            "CREATE MATERIALIZED VIEW m AS TABLE lines",
            "materialized view public.m depends on public.lines.order_id",
            "DROP MATERIALIZED VIEW m",
        ),
        (
            "CREATE RULE r AS ON DELETE TO orders WHERE old.id = 1 DO INSTEAD NOTHING",
            "rule r on table public.orders",
            "DROP RULE r ON orders",
        ),
        ("CREATE POLICY p ON lines USING (order_id > 0)", "policy p", "DROP POLICY p ON lines"),
        (
            "CREATE TRIGGER t BEFORE UPDATE OF id ON orders FOR EACH ROW
             EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "trigger t",
            "DROP TRIGGER t ON orders",
        ),
        (
            "ALTER TABLE orders ADD shard int GENERATED ALWAYS AS (id % 16) STORED",
            "column shard of table public.orders depends",
            "ALTER TABLE orders DROP shard",
        ),
        (
            "CREATE FUNCTION f() RETURNS int RETURN (SELECT max(id) FROM orders)",
            "function public.f()",
            "DROP FUNCTION f",
        ),
        (
            "CREATE TABLE history (versions orders[])",
            "column versions of table public.history stores rows of public.orders",
            "DROP TABLE history",
        ),
        (
            "CREATE INDEX i ON orders (int4range(id, total))",
            "int4range(bigint, integer)",
            "DROP INDEX i",
        ),
        (
            "ALTER TABLE lines ADD CONSTRAINT c CHECK (chr(order_id) <> 'x')",
            "of public.lines does not work on bigint",
            "ALTER TABLE lines DROP CONSTRAINT c",
        ),
    ];
    for (create, cause, drop) in cases {
        shop.owner.run(create)?;
        shop.assert_obstacle(KEY, &SqlState::DEPENDENT_OBJECTS_STILL_EXIST, cause);
        shop.owner.run(drop)?;
    }
    shop.owner.run("CREATE VIEW totals AS SELECT total FROM orders")?;
    shop.convert(KEY)?;
    assert_mints(&mut shop.owner, "INSERT INTO orders DEFAULT VALUES");
    Ok(())
}

#[test]
fn one_error_lists_several_obstacles() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    shop.owner.run("CREATE VIEW a AS TABLE orders; CREATE VIEW b AS TABLE lines")?;
    for view in ["view public.a", "view public.b"] {
        shop.assert_obstacle(KEY, &SqlState::DEPENDENT_OBJECTS_STILL_EXIST, view);
    }
    Ok(())
}

#[test]
fn a_column_that_is_no_key_is_refused() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    shop.owner.run(
        "CREATE VIEW v AS SELECT 1 AS id;
         CREATE TABLE child () INHERITS (orders);
         CREATE TABLE odd (code text, twice bigint GENERATED ALWAYS AS (2) STORED)",
    )?;
    for (arguments, code, cause) in [
        ("NULL, 'id'", SqlState::NULL_VALUE_NOT_ALLOWED, "null"),
        ("'v', 'id'", SqlState::WRONG_OBJECT_TYPE, "public.v is not a table"),
        ("'orders', 'ID'", SqlState::UNDEFINED_COLUMN, "orders.\"ID\""),
        ("'orders', 'xmin'", SqlState::UNDEFINED_COLUMN, "no such column"),
        ("'child', 'id'", SqlState::WRONG_OBJECT_TYPE, "inherited from public.orders"),
        ("'lines', 'order_id'", SqlState::WRONG_OBJECT_TYPE, "values from public.orders"),
        ("'odd', 'code'", SqlState::DATATYPE_MISMATCH, "has type text"),
        ("'odd', 'twice'", SqlState::WRONG_OBJECT_TYPE, "generated column"),
    ] {
        shop.assert_obstacle(arguments, &code, cause);
    }
    Ok(())
}

#[test]
fn a_column_that_cannot_be_widened_is_refused() -> Result<()> {
    let mut shop = Shop::with(
        "CREATE TABLE hashed (id serial) PARTITION BY HASH (id);
         CREATE TABLE sharded (id serial) PARTITION BY LIST ((id % 4));
         CREATE TYPE shape AS (id int);
         CREATE TABLE typed OF shape;
         CREATE TABLE mother (id serial);
         CREATE TABLE father (id int);
         CREATE TABLE child () INHERITS (mother, father);
         CREATE TABLE spread (id serial);
         CREATE DOMAIN small AS int;
         CREATE TABLE users (id serial PRIMARY KEY);
         CREATE TABLE posts (author small REFERENCES users)",
    )?;
    shop.superuser.run(
        "CREATE FOREIGN DATA WRAPPER nothing;
         CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
         CREATE FOREIGN TABLE remote () INHERITS (spread) SERVER nowhere;
         ALTER TABLE remote OWNER TO owner",
    )?;
    for (table, cause) in [
        ("hashed", "partition key"),
        ("sharded", "partition key"),
        ("typed", "comes from type public.shape"),
        ("mother", "public.mother and public.father"),
        ("spread", "public.remote.id is in a foreign table"),
    ] {
        shop.assert_obstacle(&format!("'{table}', 'id'"), &SqlState::FEATURE_NOT_SUPPORTED, cause);
    }
    let cause = "public.posts.author has type public.small";
    shop.assert_obstacle("'users', 'id'", &SqlState::DATATYPE_MISMATCH, cause);
    Ok(())
}

#[test]
fn a_foreign_key_that_postgresql_cannot_rebuild_is_refused() -> Result<()> {
    let mut shop = Shop::with(
        "CREATE TABLE orders (id serial, region int, PRIMARY KEY (id, region))
             PARTITION BY LIST (region);
         CREATE TABLE south PARTITION OF orders FOR VALUES IN (3);
         CREATE TABLE alerts (id int, region int, FOREIGN KEY (id, region) REFERENCES south);
         CREATE TABLE users (id serial, name text, UNIQUE (name) INCLUDE (id));
         CREATE TABLE posts (author text REFERENCES users (name))",
    )?;
    let code = &SqlState::DEPENDENT_OBJECTS_STILL_EXIST;
    shop.assert_obstacle(KEY, code, "public.alerts depends on index public.south_pkey");
    shop.assert_obstacle("'users', 'id'", code, "posts_author_fkey");
    Ok(())
}

#[test]
fn a_child_with_its_own_not_null_needs_its_parents_name_from_18_on() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    shop.owner.run("CREATE TABLE rush (id serial PRIMARY KEY) INHERITS (orders)")?;
    if shop.cluster.installation().major >= 18 {
        shop.assert_obstacle(KEY, &SqlState::FEATURE_NOT_SUPPORTED, "rush_id_not_null");
        shop.owner.run(
            "ALTER TABLE rush NO INHERIT orders;
             ALTER TABLE rush RENAME CONSTRAINT rush_id_not_null TO orders_id_not_null;
             ALTER TABLE rush INHERIT orders",
        )?;
    }
    shop.convert(KEY)?;
    assert_mints(&mut shop.owner, "INSERT INTO rush DEFAULT VALUES");
    Ok(())
}

#[test]
fn a_shared_identity_sequence_is_refused() -> Result<()> {
    let mut shop = Shop::with(
        "CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY);
         CREATE TABLE quotes (id bigint DEFAULT nextval('orders_id_seq'))",
    )?;
    let cause = "public.quotes uses the identity sequence";
    shop.assert_obstacle(KEY, &SqlState::DEPENDENT_OBJECTS_STILL_EXIST, cause);
    shop.convert("'quotes', 'id'")?;
    shop.convert(KEY).map(drop)
}

#[test]
fn the_caller_must_own_each_table_that_changes() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    for table in ["lines", "orders"] {
        shop.superuser.run(&format!(
            "ALTER TABLE {table} OWNER TO postgres; GRANT ALL ON {table} TO owner"
        ))?;
        let cause = format!("public.{table} belongs to role postgres");
        shop.assert_obstacle(KEY, &SqlState::INSUFFICIENT_PRIVILEGE, &cause);
    }
    Ok(())
}

#[test]
fn a_read_only_transaction_is_refused() -> Result<()> {
    let mut shop = Shop::with(ORDERS)?;
    shop.owner.run("SET default_transaction_read_only = on")?;
    shop.assert_obstacle(KEY, &SqlState::READ_ONLY_SQL_TRANSACTION, "cannot convert");
    Ok(())
}

#[test]
fn bounds_that_would_refuse_new_ids_are_named() -> Result<()> {
    let mut shop = Shop::with(
        "CREATE TABLE orders (id serial CONSTRAINT six_digits CHECK (id < 1000000));
         CREATE DOMAIN short AS bigint CHECK (VALUE < 1000000);
         CREATE TABLE codes (id short);
         CREATE TABLE events (id bigserial) PARTITION BY RANGE (id);
         CREATE TABLE early PARTITION OF events FOR VALUES FROM (0) TO (1000000);
         CREATE TABLE hashed (id bigserial) PARTITION BY HASH (id);
         CREATE TABLE even PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE odd PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
    )?;
    shop.assert_obstacle(KEY, &SqlState::CHECK_VIOLATION, "constraint six_digits");
    shop.assert_obstacle("'codes', 'id'", &SqlState::CHECK_VIOLATION, "domain public.short");
    shop.assert_obstacle("'events', 'id'", &SqlState::CHECK_VIOLATION, "no partition");
    shop.owner
        .run("CREATE TABLE late PARTITION OF events FOR VALUES FROM (1000000) TO (MAXVALUE)")?;
    for table in ["events", "hashed"] {
        shop.convert(&format!("'{table}', 'id'"))?;
        assert_mints(&mut shop.owner, &format!("INSERT INTO {table} DEFAULT VALUES"));
    }
    Ok(())
}
