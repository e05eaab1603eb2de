//! What a conversion would break without an error is found first.

use anyhow::Result;
use postgres::error::SqlState;
use testbed::Sql;

use crate::shop::{Shop, assert_mints, shop};

const ORDERS: &str = "CREATE TABLE orders (id serial PRIMARY KEY, total int);";
const KEY: &str = "'orders', 'id'";
const SUSPECTED: &SqlState = &SqlState::DEPENDENT_OBJECTS_STILL_EXIST;

fn suspects(shop: &mut Shop, call: &str) -> Result<Vec<String>> {
    shop.owner.column(&format!(
        "SELECT replace(suspect, 'public.', '') FROM {call}, dry_run => true) WHERE reason <> ''"
    ))
}

#[test]
fn columns_that_look_like_references_are_listed_and_others_are_not() -> Result<()> {
    let schema = format!(
        r#"{ORDERS}
        ALTER TABLE orders ADD parent_id int;
        CREATE TABLE payments (purchase int REFERENCES orders);
        CREATE TABLE users (id serial PRIMARY KEY);
        CREATE DOMAIN small AS int;
        CREATE TABLE t (order_id int, "firstOrderId" smallint, order_ids int[], id_order small, purchase int,
                        item_type text, item_id int, content_type_id bigint, object_id int);
        CREATE TABLE fine (order_id bigint, orders int, sort_order int, border_id int, order_count int,
                           parent_id int, created_by int, last_order_id int REFERENCES users);
        CREATE SCHEMA tenant CREATE TABLE orders (id int) CREATE TABLE lines (order_id int);
        CREATE SCHEMA audit CREATE TABLE log (order_id int)"#
    );
    shop(&schema, |shop| {
        let of_orders = [
            "audit.log.order_id",
            "orders.parent_id",
            "t.\"firstOrderId\"",
            "t.id_order",
            "t.item_id",
            "t.object_id",
            "t.order_id",
            "t.order_ids",
            "t.purchase",
        ];
        assert_eq!(suspects(shop, "snowflake_convert('orders', 'id'")?, of_orders);
        let mut of_schema = suspects(shop, "snowflake_convert_schema('public'")?;
        of_schema.retain(|suspect| !of_orders.contains(&suspect.as_str()));
        assert_eq!(of_schema, ["fine.border_id", "fine.created_by", "fine.parent_id"]);
        Ok(())
    })
}

#[test]
fn a_tables_name_can_show_what_its_column_holds() -> Result<()> {
    let schema = "
        CREATE TABLE invoice_status (id serial PRIMARY KEY);
        CREATE TABLE invoice (id serial PRIMARY KEY, status int, priority int, y int);
        CREATE TABLE invoice_history (id int, revision int);
        CREATE TABLE deleted_invoices (id int);
        CREATE TABLE tombstones (entity_type text, id int);
        CREATE TABLE invoice_counter (id serial, n int PRIMARY KEY);
        CREATE TABLE currency (id int PRIMARY KEY, status int)";
    shop(schema, |shop| {
        assert_eq!(
            suspects(shop, "snowflake_convert_schema('public'")?,
            ["deleted_invoices.id", "invoice.status", "invoice_history.id", "tombstones.id"]
        );
        Ok(())
    })
}

#[test]
fn a_parameter_called_ids_is_a_suspect_although_dynamic_sql_hides_its_use() -> Result<()> {
    let schema = format!(
        "{ORDERS} CREATE FUNCTION purge(kind text, ids int[]) RETURNS void LANGUAGE plpgsql
         AS $$ BEGIN EXECUTE format('DELETE FROM %I WHERE id = ANY ($1)', kind) USING ids; END $$"
    );
    shop(&schema, |shop| {
        assert_eq!(suspects(shop, "snowflake_convert_schema('public'")?, ["purge"]);
        Ok(())
    })
}

#[test]
fn a_suspect_column_stops_it_until_it_is_widened_or_ignored() -> Result<()> {
    let schema = format!(
        r#"{ORDERS}
        CREATE TABLE lines (order_id integer UNIQUE);
        CREATE TABLE refunds (line integer REFERENCES lines (order_id));
        CREATE VIEW listed AS TABLE lines;
        CREATE TABLE "Flags" (item_type text, item_id integer, order_ids integer[]);
        CREATE TABLE imports (order_id integer)"#
    );
    shop(&schema, |shop| {
        shop.assert_fails(
            KEY,
            SUSPECTED,
            "public.lines.order_id is named like a reference to public.orders.id",
        );
        shop.assert_fails(
            KEY,
            SUSPECTED,
            "public.\"Flags\".item_id may reference any table, as item_type",
        );
        let widening = format!(
            r#"{KEY}, also_widen => ARRAY[' Public.Lines.order_id ', '"Flags".item_id', '"Flags".order_ids']"#
        );
        shop.assert_fails(&widening, SUSPECTED, "public.imports.order_id");
        shop.convert(&format!("{widening}, ignore => '{{public.imports.order_id}}'"))?;
        assert_mints(&mut shop.owner, "INSERT INTO orders DEFAULT VALUES");
        shop.owner.run(
            r#"INSERT INTO listed SELECT id FROM orders; INSERT INTO refunds TABLE lines;
               INSERT INTO "Flags" SELECT 'Order', id, ARRAY[id] FROM orders"#,
        )?;
        let ignored = shop.owner.refusal("INSERT INTO imports SELECT id FROM orders")?;
        assert_eq!(ignored.code(), &SqlState::NUMERIC_VALUE_OUT_OF_RANGE);
        Ok(())
    })
}

#[test]
fn a_trigger_that_passes_the_key_to_an_integer_stops_it_until_that_is_fixed() -> Result<()> {
    let touch = |kind| {
        format!("CREATE FUNCTION touch(what text, n {kind}) RETURNS void LANGUAGE sql AS ''")
    };
    let schema = format!(
        "{ORDERS} {};
        CREATE FUNCTION on_order() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN PERFORM touch(concat('a', 'b'), coalesce(NEW.id, 0)); RETURN NEW; END $$;
        CREATE TRIGGER on_order BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION on_order()",
        touch("integer")
    );
    shop(&schema, |shop| {
        let reason = "public.touch is passed public.orders.id by routine public.on_order in its integer parameter n";
        shop.assert_fails(KEY, SUSPECTED, reason);
        shop.owner.run(&format!("DROP FUNCTION touch; {}", touch("bigint")))?;
        shop.convert(KEY)?;
        assert_mints(&mut shop.owner, "INSERT INTO orders DEFAULT VALUES");
        Ok(())
    })
}

/// Each routine takes no argument or the highest ID. The test runs them to see which really break.
const ROUTINES: &str = "
    CREATE TABLE log (n int, wide bigint);
    CREATE VIEW recent AS TABLE orders;
    CREATE FUNCTION bad_callee(int) RETURNS text LANGUAGE sql AS 'SELECT $1::text';
    CREATE FUNCTION bad_parameter(wanted int) RETURNS bigint LANGUAGE sql
        AS 'SELECT count(*) FROM recent AS r WHERE r.id = wanted';
    CREATE FUNCTION bad_numbered(int) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM orders WHERE $1 = id';
    CREATE FUNCTION bad_dynamic(p_order_id int) RETURNS void LANGUAGE plpgsql
        AS 'BEGIN EXECUTE format(''SELECT %s'', p_order_id); END';
    CREATE FUNCTION bad_result() RETURNS int LANGUAGE sql AS 'SELECT max(id) FROM orders';
    CREATE FUNCTION bad_atomic() RETURNS int RETURN (SELECT max(id) FROM orders);
    CREATE FUNCTION bad_table() RETURNS TABLE (a int, b int) LANGUAGE sql AS 'SELECT total, id FROM orders';
    CREATE FUNCTION bad_cast() RETURNS text LANGUAGE sql AS 'SELECT id::int::text FROM orders';
    CREATE FUNCTION bad_into() RETURNS void LANGUAGE plpgsql AS $$
        DECLARE a bigint; b INTEGER;
        BEGIN SELECT coalesce(total, 0), \"id\" INTO a, b FROM orders; END $$;
    CREATE FUNCTION bad_returning() RETURNS void LANGUAGE plpgsql AS $$
        DECLARE made int; BEGIN INSERT INTO orders (total) VALUES (1) RETURNING id INTO made; END $$;
    CREATE FUNCTION bad_assignment() RETURNS void LANGUAGE plpgsql AS $$
        DECLARE last int := (SELECT max(id) FROM orders); BEGIN END $$;
    CREATE FUNCTION bad_loop() RETURNS void LANGUAGE plpgsql AS $$
        DECLARE one int; BEGIN FOR one IN SELECT id FROM orders LOOP END LOOP; END $$;
    CREATE FUNCTION bad_scratch_table() RETURNS void LANGUAGE plpgsql AS $$
        BEGIN CREATE TEMP TABLE seen (id int); INSERT INTO seen SELECT id FROM orders; END $$;
    CREATE FUNCTION bad_currval() RETURNS bigint LANGUAGE sql AS $$ SELECT currval('orders_id_seq') $$;
    CREATE FUNCTION good_count() RETURNS int LANGUAGE plpgsql AS $$
        DECLARE n int; -- SELECT id INTO n FROM orders;
        BEGIN SELECT count(id) INTO n FROM orders WHERE id > 0; RETURN n; END $$;
    CREATE FUNCTION good_total(wanted bigint) RETURNS int LANGUAGE sql AS 'SELECT total FROM orders WHERE id = wanted';
    CREATE FUNCTION good_typed() RETURNS SETOF orders LANGUAGE plpgsql AS $$
        DECLARE last orders.id%TYPE; most int := 5;
        BEGIN SELECT max(id) INTO last FROM orders; RETURN QUERY SELECT * FROM orders LIMIT most; END $$;
    CREATE FUNCTION good_other() RETURNS text LANGUAGE sql AS 'SELECT bad_callee(total) FROM orders';
    CREATE FUNCTION caller() RETURNS void LANGUAGE plpgsql AS $$
        DECLARE last bigint;
        BEGIN
            SELECT max(id) INTO last FROM orders;
            PERFORM bad_callee(last);
            INSERT INTO log (wide, n) VALUES (abs(1), last);
        END $$";

#[test]
fn the_routines_that_are_listed_are_those_that_break() -> Result<()> {
    shop(&format!("{ORDERS} {ROUTINES}"), |shop| {
        let routines: Vec<String> = shop.owner.column(
            "SELECT proname || CASE pronargs WHEN 0 THEN '()' ELSE '((SELECT max(id) FROM orders))' END
             FROM pg_proc WHERE proname ~ '^(bad|good)_' ORDER BY proname",
        )?;
        let listed = suspects(shop, "snowflake_convert('orders', 'id'")?;
        shop.convert(&format!("{KEY}, ignore => '{{*}}'"))?;
        assert_mints(&mut shop.owner, "INSERT INTO orders DEFAULT VALUES");
        // A connection keeps the types that it found for %TYPE.
        let mut client = shop.cluster.connect_with("user=owner dbname=shop")?;
        let mut broken = routines;
        broken.retain(|call| client.run(&format!("SELECT {call}")).is_err());
        let mut broken: Vec<_> = broken.iter().filter_map(|call| call.split('(').next()).collect();
        assert_eq!(broken.len(), 14, "{broken:?}");
        broken.push("log.n");
        assert_eq!(listed, broken);
        Ok(())
    })
}
