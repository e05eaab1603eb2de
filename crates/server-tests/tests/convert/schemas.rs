//! Whole schemas.

use std::sync::mpsc;

use anyhow::Result;
use postgres::error::SqlState;
use postgres::{Config, NoTls};
use server_tests::{assert_holds, assert_refused};
use testbed::Sql;

use crate::shop::{assert_mints, shop};

#[test]
fn tables_that_reference_each_other_are_rewritten_once() -> Result<()> {
    let schema = "
        CREATE TABLE users (id serial PRIMARY KEY, last_order int);
        CREATE TABLE items (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, seller int REFERENCES users);
        CREATE TABLE orders (id serial PRIMARY KEY, buyer int REFERENCES users, item int REFERENCES items);
        ALTER TABLE users ADD FOREIGN KEY (last_order) REFERENCES orders;
        CREATE VIEW sales AS SELECT seller, buyer FROM orders JOIN items ON items.id = item";
    shop(schema, |shop| {
        shop.superuser.run(
            "CREATE TABLE rewrites (name text); GRANT ALL ON rewrites TO owner;
             CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
                 INSERT INTO public.rewrites SELECT relname FROM pg_class
                 WHERE oid = pg_event_trigger_table_rewrite_oid() AND relpersistence = 'p';
             END $$;
             CREATE EVENT TRIGGER note ON table_rewrite EXECUTE FUNCTION note()",
        )?;
        shop.convert_schema("'public'")?;
        let rewrites: Vec<String> = shop.owner.column("TABLE rewrites ORDER BY 1")?;
        assert_eq!(rewrites, ["items", "orders", "users"]);
        for client in [&mut shop.restored()?, &mut shop.owner] {
            assert_mints(client, "INSERT INTO users DEFAULT VALUES");
            assert_mints(client, "INSERT INTO items (seller) SELECT id FROM users");
            assert_mints(client, "INSERT INTO orders (buyer, item) SELECT seller, id FROM items");
            assert_holds(client, "SELECT seller = buyer FROM sales");
        }
        Ok(())
    })
}

#[test]
fn the_keys_of_that_schema_convert_and_nothing_else() -> Result<()> {
    let schema = r#"
        CREATE SCHEMA "My Shop"; SET search_path = "My Shop", public;
        CREATE SEQUENCE loose;
        CREATE TABLE unowned (id int PRIMARY KEY DEFAULT nextval('loose'), position serial, day date DEFAULT now());
        CREATE TABLE by_code (code text PRIMARY KEY, id bigserial UNIQUE);
        CREATE TABLE log (id serial, day date) PARTITION BY RANGE (day);
        CREATE TABLE rest PARTITION OF log DEFAULT;
        CREATE TABLE colours (id smallserial PRIMARY KEY);
        CREATE TABLE supplied (id int PRIMARY KEY);
        CREATE TABLE public.elsewhere (id serial PRIMARY KEY, target int REFERENCES unowned)"#;
    shop(schema, |shop| {
        shop.convert_schema(r#"'"My Shop"', 'js53', ignore => '{Colours.ID}'"#)?;
        let minting: Vec<String> = shop.owner.column(
            "SELECT table_name || '.' || column_name FROM information_schema.columns
             WHERE column_default LIKE 'snowflake_next(%js53%' ORDER BY 1",
        )?;
        assert_eq!(minting, ["by_code.id", "log.id", "rest.id", "unowned.id"]);
        shop.owner.run("INSERT INTO unowned DEFAULT VALUES")?;
        assert_holds(
            &mut shop.owner,
            "INSERT INTO elsewhere (target) SELECT id FROM unowned RETURNING id = 1 AND target > 2 ^ 32",
        );
        Ok(())
    })
}

#[test]
fn one_failure_leaves_every_table_as_it_was() -> Result<()> {
    let schema = "CREATE TABLE a (id serial PRIMARY KEY); CREATE VIEW v AS TABLE a;
                  CREATE TABLE z (id serial) PARTITION BY HASH (id)";
    shop(schema, |shop| {
        let before = shop.dump("shop")?;
        let (call, code) =
            ("SELECT snowflake_convert_schema('public')", SqlState::INVALID_TABLE_DEFINITION);
        assert_refused(&mut shop.owner, call, &code, "ALTER TABLE public.z");
        assert_eq!(shop.dump("shop")?, before);
        Ok(())
    })
}

#[test]
fn a_large_rewrite_is_measured_and_announced() -> Result<()> {
    let schema = "CREATE TABLE small (id serial PRIMARY KEY);
                  CREATE TABLE wide (id serial PRIMARY KEY, padding text);
                  INSERT INTO wide (padding) SELECT repeat('x', 1000) FROM generate_series(1, 10000)";
    shop(schema, |shop| {
        assert_holds(
            &mut shop.owner,
            "SELECT array_agg(rewrite_bytes) = ARRAY[pg_total_relation_size('small'), pg_total_relation_size('wide')]
             FROM snowflake_convert_schema('public', dry_run => true) WHERE rewrites_table",
        );
        let (sender, notices) = mpsc::channel();
        let mut config: Config =
            format!("{} user=owner dbname=shop", shop.cluster.url()).parse()?;
        config.notice_callback(move |notice| sender.send(notice.message().to_owned()).unwrap());
        config.connect(NoTls)?.run("SELECT snowflake_convert_schema('public')")?;
        let notices: Vec<String> = notices.try_iter().collect();
        let is_progress =
            |notice: &String| notice.starts_with("step 2 of 8,") && notice.contains("public.wide");
        assert!(notices.iter().any(is_progress), "{notices:?}");
        Ok(())
    })
}
