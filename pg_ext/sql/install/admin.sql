CREATE FUNCTION snowflake_id_state.layout_status(snowflake_layout) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'snowflake_layout_status' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;

CREATE VIEW snowflake_status AS
SELECT layout.name AS layout, status.node, status.lead, status.clock_gap, status.mark, layout.expires_at,
       status.waits, status.rollbacks, status.problem
FROM snowflake_layouts AS layout,
pg_catalog.jsonb_to_record(snowflake_id_state.layout_status(layout.definition)) AS status (
    in_use boolean, node bigint, lead interval, clock_gap interval, mark timestamptz,
    waits bigint, rollbacks bigint, problem text
)
WHERE layout.name = 'twitter' OR (status.in_use AND layout.name <> 'hutool');
COMMENT ON VIEW snowflake_status IS 'the health of the default layout, and of each other one that this server run has minted in';

CREATE FUNCTION snowflake_advance(id bigint, layout snowflake_layout DEFAULT 'twitter') RETURNS void
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_advance(bigint, snowflake_layout) IS 'makes every later ID greater than this one; a rollback does not undo it';

CREATE FUNCTION snowflake_reset() RETURNS text
    AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION snowflake_reset() IS 'leaves a mark in the far future, under a new node; a rollback does not undo it';
