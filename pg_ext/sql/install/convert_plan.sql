-- Every column that will hold the key's values. is_key marks the key itself, in its table and in
-- that table's partitions and children.
CREATE FUNCTION snowflake_id_state.linked_columns(key_table regclass, key_name name)
RETURNS TABLE (relation regclass, number smallint, name name, type regtype, parents integer, is_narrow boolean, is_key boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family (relid) AS (
        SELECT key_table::oid
        UNION
        SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = relid
    ), linked (relid, attnum) AS (
        SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = key_table AND attname = key_name
        UNION
        SELECT neighbour.*
        FROM linked JOIN pg_attribute AS known ON (known.attrelid, known.attnum) = (linked.relid, linked.attnum),
        LATERAL (
            SELECT conrelid, conkey[array_position(confkey, known.attnum)]
            FROM pg_constraint
            WHERE contype = 'f' AND confrelid = known.attrelid AND known.attnum = ANY (confkey)
            UNION ALL
            SELECT attrelid, attnum FROM pg_inherits JOIN pg_attribute ON attrelid = inhrelid
            WHERE inhparent = known.attrelid AND attname = known.attname
            UNION ALL
            -- An inherited column can be widened only through its parent.
            SELECT attrelid, attnum FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
            WHERE inhrelid = known.attrelid AND attname = known.attname
              AND atttypid IN ('smallint'::regtype, 'integer'::regtype)
        ) AS neighbour
    )
    SELECT relid::regclass, attnum, attname, atttypid::regtype, attinhcount::integer,
           atttypid IN ('smallint'::regtype, 'integer'::regtype),
           attname = key_name AND relid IN (SELECT relid FROM family)
    FROM linked JOIN pg_attribute USING (attnum)
    WHERE attrelid = relid
$$;

-- The sequences that belong to a column, as a serial's or an identity's does.
CREATE FUNCTION snowflake_id_state.owned_sequences(relation regclass, number smallint)
RETURNS TABLE (sequence regclass, is_identity boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT objid::regclass, deptype = 'i'
    FROM pg_depend JOIN pg_sequence ON classid = 'pg_class'::regclass AND objid = seqrelid
    WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, relation, number)
$$;

-- The default, spelled as pg_get_expr() spells it under this search_path.
CREATE FUNCTION snowflake_id_state.default_expression(layout snowflake_layout) RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE layout::text
        WHEN 'twitter' THEN call
        ELSE format('%s%L::%s)', left(call, -1), layout, pg_typeof(layout))
    END
    FROM CAST('@extschema@.snowflake_next()'::regprocedure AS text) AS call
$$;

-- What is left to do, in order.
CREATE FUNCTION snowflake_id_state.conversion_steps(key_table regclass, key_name name, layout snowflake_layout)
RETURNS TABLE (relation regclass, statement text, rewrites_table boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH linked AS (
        SELECT * FROM snowflake_id_state.linked_columns(key_table, key_name)
    ), sequences AS (
        SELECT * FROM linked, snowflake_id_state.owned_sequences(relation, number) WHERE is_key
    ), widened AS (
        -- One statement for each table, so that it is rewritten once.
        SELECT relation, string_agg(format('ALTER COLUMN %I TYPE bigint', name), ', ' ORDER BY number) AS changes
        FROM linked WHERE is_narrow AND parents = 0 GROUP BY relation
    ), steps (phase, relation, statement, rewrites_table) AS (
        SELECT 1, relation, format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', relation, name), false
        FROM sequences WHERE is_identity
        UNION ALL
        SELECT 2, relation, format('ALTER TABLE %s %s', relation, changes), true FROM widened
        UNION ALL
        SELECT 3, key_table, format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', key_table, key_name, wanted), false
        FROM snowflake_id_state.default_expression(layout) AS wanted
        WHERE EXISTS (
            SELECT FROM linked LEFT JOIN pg_attrdef ON (adrelid, adnum) = (relation, number)
            WHERE is_key AND pg_get_expr(adbin, adrelid) IS DISTINCT FROM wanted
        )
        UNION ALL
        -- Not dropped: the catalog does not show the functions and clients that draw from it.
        SELECT 4, relation, format('ALTER SEQUENCE %s OWNED BY NONE', sequence), false
        FROM sequences WHERE NOT is_identity
        UNION ALL
        -- Widening a column discards its statistics.
        SELECT 5, relation, format('ANALYZE %s', relation), false FROM widened
    )
    SELECT relation, statement, rewrites_table FROM steps
    ORDER BY phase, relation <> key_table, statement COLLATE "C"
$$;
