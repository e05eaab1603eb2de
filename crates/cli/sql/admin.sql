-- With its caller's rights, so only the owner can use it.
CREATE OR REPLACE FUNCTION @extschema@.snowflake_advance(id bigint, layout @extschema@.snowflake_layout DEFAULT 'twitter')
RETURNS void
LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    l CONSTANT snowflake_id_state.layout := snowflake_id_state.find_layout(layout);
BEGIN
    IF NOT has_sequence_privilege('snowflake_id_state.mark', 'UPDATE') THEN
        RAISE EXCEPTION 'permission denied for function snowflake_advance'
            USING ERRCODE = 'insufficient_privilege', HINT = 'Call it as the role that installed snowflake-id.';
    ELSIF id >> l.timestamp_shift = l.max_id >> l.timestamp_shift THEN
        PERFORM snowflake_id_state.refuse_time(l.expires_at, l);
    END IF;
    PERFORM snowflake_id_state.settle(snowflake_id_state.micros(snowflake_id_state.timestamp_of(id, l) - 'epoch') + l.tick_micros);
END $$;
COMMENT ON FUNCTION @extschema@.snowflake_advance IS 'makes every later ID greater than this one; a rollback does not undo it';

-- For a lease table in this database, which must not hand out the same node.
CREATE OR REPLACE FUNCTION snowflake_id_state.minting_node(layout_key text) RETURNS bigint
LANGUAGE sql
RETURN (
    SELECT snowflake_id_state.choose_node(g)
    FROM jsonb_each(snowflake_id_state.catalog() -> 'layouts'), snowflake_id_state.read_generator(key) AS g
    WHERE value ->> 'key' = layout_key AND g.node_fits ORDER BY key LIMIT 1
);

CREATE OR REPLACE VIEW @extschema@.snowflake_status AS
WITH defaults (spelling) AS (
    SELECT (regexp_matches(pg_get_expr(adbin, adrelid), 'snowflake_next\(+(?:layout => \(*)?''([^'']*)''', 'g'))[1]
    FROM pg_attrdef JOIN pg_depend ON (classid, objid, refclassid) = ('pg_attrdef'::regclass, pg_attrdef.oid, 'pg_proc'::regclass)
    JOIN pg_proc ON pg_proc.oid = refobjid
    WHERE proname = 'snowflake_next'
), used (definition) AS (
    SELECT coalesce(snowflake_id_state.definition_of(spelling), spelling) FROM defaults
    UNION SELECT 'twitter'
    UNION SELECT key FROM jsonb_each(snowflake_id_state.catalog() -> 'layouts')
    WHERE snowflake_id_state.stored((value ->> 'counter')::regclass) > 0
)
SELECT coalesce(
           (SELECT min(name) FROM @extschema@.snowflake_layouts AS named WHERE named.definition = used.definition AND NOT is_preset),
           used.definition) COLLATE "default" AS layout,
       CASE WHEN g.node_fits THEN snowflake_id_state.choose_node(g) END AS node,
       greatest(reached - clock_timestamp(), '0') AS lead,
       greatest(reached - clock_timestamp() - snowflake_id_state.max_lead() - g.tick, '0') AS clock_gap,
       reached + g.tick AS mark,
       (entry ->> 'expires_at')::timestamptz AS expires_at,
       NULL::bigint AS waits,
       NULL::bigint AS rollbacks,
       CASE
           WHEN entry IS NULL THEN 'a column default uses this layout, and it is not installed'
           WHEN clock_timestamp() NOT BETWEEN g.epoch AND (entry ->> 'expires_at')::timestamptz
               OR snowflake_id_state.last_position(g) >= nullif(g.end_position, 0) THEN 'the time is outside the layout''s life'
           ELSE entry ->> 'problem'
       END AS problem,
       entry ->> 'node_source' AS node_source,
       NULL::text AS warning
FROM used,
jsonb_extract_path(snowflake_id_state.catalog(), 'layouts', used.definition) AS entry,
snowflake_id_state.read_generator(used.definition) AS g,
greatest(
    snowflake_id_state.time_of(g, least(snowflake_id_state.last_position(g), g.end_position)),
    snowflake_id_state.after('epoch', snowflake_id_state.stored('snowflake_id_state.mark')) - g.tick
) AS reached;
COMMENT ON VIEW @extschema@.snowflake_status IS 'the health of the default layout, and of each other one that is in use';
