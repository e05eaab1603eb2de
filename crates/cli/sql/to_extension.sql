-- Moves this database from the plain-SQL edition of snowflake-id to the extension. Run it as a superuser.
-- It is one statement, so it changes everything or nothing.
DO $move$
DECLARE
    public_names CONSTANT pg_catalog.name[] := '{@public_names@}';
    callers_path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    callers_messages CONSTANT pg_catalog.text := pg_catalog.current_setting('client_min_messages');
    catalog pg_catalog.jsonb;
    target pg_catalog.name;
    old_functions pg_catalog.oid[];
    old_views pg_catalog.oid[];
    steps pg_catalog.text[];
    step pg_catalog.text;
    new_mark bigint;
    old_node bigint;
    held_by pg_catalog.text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    IF to_regprocedure('snowflake_id_state.catalog()') IS NULL THEN
        RAISE EXCEPTION 'this database does not have the plain-SQL edition of snowflake-id'
            USING ERRCODE = 'undefined_object', HINT = 'If it has moved already, there is nothing to do.';
    END IF;
    catalog := snowflake_id_state.catalog();
    target := catalog ->> 'schema';
    old_functions := ARRAY(
        SELECT pg_proc.oid FROM pg_proc JOIN pg_namespace ON pg_namespace.oid = pronamespace
        WHERE nspname = target AND proname = ANY (public_names));
    old_views := ARRAY(
        SELECT pg_class.oid FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE nspname = target AND relname = ANY (public_names));
    old_node := snowflake_id_state.minting_node(catalog #>> '{layouts,twitter,key}');

    -- Whatever calls the old functions is defined again, with the same words, to call the new ones.
    steps := ARRAY(
        WITH users AS (
            SELECT DISTINCT classid, objid FROM pg_depend
            WHERE (refclassid = 'pg_proc'::regclass AND refobjid = ANY (old_functions))
               OR (refclassid = 'pg_class'::regclass AND refobjid = ANY (old_views))
        )
        SELECT CASE attgenerated
            WHEN '' THEN format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
            ELSE format('ALTER TABLE %s ALTER %I SET EXPRESSION AS (%s)', adrelid::regclass, attname, pg_get_expr(adbin, adrelid))
        END
        FROM users JOIN pg_attrdef ON (classid, objid) = ('pg_attrdef'::regclass, oid)
        JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE attgenerated = '' OR (attinhcount = 0 AND current_setting('server_version_num')::integer >= 170000)
        UNION ALL
        SELECT format('ALTER DOMAIN %s SET DEFAULT %s', oid::regtype, pg_get_expr(typdefaultbin, 0))
        FROM users JOIN pg_type ON (classid, objid) = ('pg_type'::regclass, oid) WHERE typtype = 'd'
        UNION ALL
        SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', ev_class::regclass,
                      'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(ev_class))
        FROM users JOIN pg_rewrite ON (classid, objid, rulename) = ('pg_rewrite'::regclass, oid, '_RETURN')
        JOIN pg_class ON pg_class.oid = ev_class WHERE relkind = 'v' AND ev_class <> ALL (old_views)
        UNION ALL
        SELECT format('ALTER TABLE %s DROP CONSTRAINT %2$I, ADD CONSTRAINT %2$I %3$s', conrelid::regclass, conname, pg_get_constraintdef(oid))
        FROM users JOIN pg_constraint ON (classid, objid) = ('pg_constraint'::regclass, oid)
        WHERE contype = 'c' AND conrelid <> 0 AND coninhcount = 0
        UNION ALL
        SELECT format('DROP INDEX %s; %s', oid::regclass, CASE relkind
            WHEN 'I' THEN regexp_replace(pg_get_indexdef(oid), ' ON ONLY ', ' ON ') ELSE pg_get_indexdef(oid) END)
        FROM users JOIN pg_class ON (classid, objid) = ('pg_class'::regclass, oid)
        WHERE relkind IN ('i', 'I') AND NOT relispartition
          AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = pg_class.oid)
        UNION ALL
        SELECT pg_get_functiondef(objid) FROM users WHERE classid = 'pg_proc'::regclass AND objid <> ALL (old_functions)
    );

    ALTER SCHEMA snowflake_id_state RENAME TO snowflake_id_old;
    EXECUTE format('ALTER DOMAIN %1$I.snowflake_layout SET SCHEMA snowflake_id_old;'
                   'ALTER VIEW %1$I.snowflake_layouts SET SCHEMA snowflake_id_old;'
                   'ALTER VIEW %1$I.snowflake_status SET SCHEMA snowflake_id_old', target);
    FOR step IN SELECT unnest(old_functions)::regprocedure LOOP
        EXECUTE format('ALTER ROUTINE %s SET SCHEMA snowflake_id_old', step);
    END LOOP;

    EXECUTE format('CREATE EXTENSION snowflake_id SCHEMA %I', target);
    EXECUTE format('INSERT INTO snowflake_id_state.layouts SELECT key, value::%I.snowflake_layout FROM jsonb_each_text($1 -> ''names'') '
                   'WHERE key NOT LIKE ''%%:%%'' AND NOT $1 -> ''presets'' ? key', target) USING catalog;
    FOREACH step IN ARRAY steps LOOP
        -- The old type was a domain, whose literals are written as text first.
        EXECUTE regexp_replace(step, '\((''[^'']*'')::text\)(::[^:]*?\.snowflake_layout\M)', '\1\2', 'g');
    END LOOP;

    -- Every old call reads a base, so this waits for them all and keeps new ones out. It comes after
    -- the tables' locks, as it does in an INSERT.
    catalog := replace(catalog::text, '"snowflake_id_state.', '"snowflake_id_old.');
    FOR step IN SELECT DISTINCT (value ->> 'base')::regclass FROM jsonb_each(catalog -> 'layouts') LOOP
        EXECUTE format('ALTER SEQUENCE %s OWNED BY NONE', step);
    END LOOP;
    SELECT greatest(max(snowflake_id_old.micros(snowflake_id_old.time_of(g, snowflake_id_old.last_position(g)) + g.tick - 'epoch')),
                    snowflake_id_old.stored('snowflake_id_old.mark'))
    INTO new_mark
    FROM jsonb_each(catalog -> 'layouts'), jsonb_populate_record(NULL::snowflake_id_old.generator, value) AS g
    WHERE snowflake_id_old.stored(g.counter) > 0 AND g.end_position > 0 AND g.epoch <= clock_timestamp();
    PERFORM setval('snowflake_id_state.mark', new_mark);
    -- The extension keeps clear of the nodes in its history, which an original of this database may still use.
    INSERT INTO snowflake_id_state.history
    SELECT * FROM snowflake_id_old.history
    UNION ALL SELECT 1, snowflake_id_old.identity(), 'chosen', old_node, 0 WHERE old_node IS NOT NULL;
    PERFORM setval('snowflake_id_state.' || name, snowflake_id_old.stored(('snowflake_id_old.' || name)::regclass))
    FROM unnest('{nodes,retired_nodes,retired_until}'::text[]) AS name;

    SELECT string_agg(DISTINCT pg_describe_object(classid, objid, objsubid), '; ') INTO held_by
    FROM pg_depend, pg_identify_object(refclassid, refobjid, 0) AS used, pg_identify_object(classid, objid, 0) AS holder
    WHERE deptype = 'n' AND used.schema = 'snowflake_id_old'
      AND holder.schema IS DISTINCT FROM 'snowflake_id_old' AND holder.identity NOT LIKE '% on snowflake\_id\_old.%';
    IF held_by IS NOT NULL THEN
        RAISE EXCEPTION 'cannot move what still uses the plain-SQL edition: %', held_by
            USING ERRCODE = 'dependent_objects_still_exist', HINT = 'In one transaction: drop it, run this script, and create it again.';
    END IF;
    SET LOCAL client_min_messages = warning;
    DROP SCHEMA snowflake_id_old CASCADE;
    PERFORM set_config('client_min_messages', callers_messages, true), set_config('search_path', callers_path, true);
END $move$;
