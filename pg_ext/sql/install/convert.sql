-- Raises the first obstacle, if there is one, and lists the others in the detail.
CREATE FUNCTION snowflake_id_state.refuse_conversion(key text, obstacles snowflake_id_state.obstacle[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first snowflake_id_state.obstacle := obstacles[1];
    others text := (SELECT string_agg(format('Also, %s.', problem), E'\n') FROM unnest(obstacles[2:]));
BEGIN
    IF others IS NOT NULL THEN
        RAISE EXCEPTION 'cannot convert %: %', key, first.problem
            USING ERRCODE = first.condition, HINT = first.hint, DETAIL = others;
    ELSIF first IS NOT NULL THEN
        RAISE EXCEPTION 'cannot convert %: %', key, first.problem USING ERRCODE = first.condition, HINT = first.hint;
    END IF;
END $$;

CREATE FUNCTION snowflake_convert(
    relation regclass, column_name name, layout snowflake_layout DEFAULT 'twitter', dry_run boolean DEFAULT false
) RETURNS TABLE (statement text, rewrites_table boolean)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    key text;
    changing text;
BEGIN
    IF num_nulls(relation, column_name, layout, dry_run) > 0 THEN
        RAISE EXCEPTION 'an argument of snowflake_convert() is null'
            USING ERRCODE = 'null_value_not_allowed', HINT = 'Leave layout and dry_run out for their defaults.';
    END IF;
    key := format('%s.%I', relation, column_name);
    PERFORM snowflake_id_state.refuse_conversion(key, ARRAY(SELECT snowflake_id_state.key_obstacles(relation, column_name)));

    SELECT string_agg(DISTINCT step.relation::text, ', ') INTO changing
    FROM snowflake_id_state.conversion_steps(relation, column_name, layout) AS step;
    IF changing IS NULL THEN
        RETURN;
    END IF;

    -- Before the lock, so that these refusals hold nobody up. Each stage assumes that those before it passed.
    PERFORM snowflake_id_state.refuse_conversion(key,
        ARRAY(SELECT snowflake_id_state.column_obstacles(relation, column_name))
        || ARRAY(SELECT snowflake_id_state.session_obstacles(relation))
        || ARRAY(SELECT snowflake_id_state.widening_obstacles(relation, column_name)));
    PERFORM snowflake_id_state.refuse_conversion(key,
        ARRAY(SELECT snowflake_id_state.rebuilding_obstacles(relation, column_name)));
    PERFORM snowflake_id_state.refuse_conversion(key,
        ARRAY(SELECT snowflake_id_state.bound_obstacles(relation, column_name, @extschema@.snowflake_next(layout))));

    IF NOT dry_run THEN
        EXECUTE format('LOCK TABLE %s, %s IN ACCESS EXCLUSIVE MODE', relation, changing);
    END IF;
    PERFORM snowflake_id_state.refuse_conversion(key,
        ARRAY(SELECT snowflake_id_state.order_obstacles(relation, column_name, layout)));

    -- Planned again, because the tables may have changed while this waited for the lock.
    FOR statement, rewrites_table IN
        SELECT step.statement, step.rewrites_table
        FROM snowflake_id_state.conversion_steps(relation, column_name, layout) AS step
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON FUNCTION snowflake_convert(regclass, name, snowflake_layout, boolean) IS
    'moves a key to snowflake_next(), widens the columns that reference it, and returns its steps';
