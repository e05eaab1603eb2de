\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit

-- build.rs puts each file in the place of its \ir line.

SELECT pg_catalog.set_config('snowflake_id_upgrade.settled', pg_catalog.array_agg(objid)::text, true)
FROM pg_catalog.pg_depend JOIN pg_catalog.pg_extension ON refobjid = pg_extension.oid
WHERE deptype = 'e' AND extname = 'snowflake_id';

-- Only a restore can have left the mark below the flushed one.
SELECT pg_catalog.setval('snowflake_id_state.mark', flushed.last_value)
FROM snowflake_id_state.mark, snowflake_id_state.flushed_mark AS flushed
WHERE flushed.last_value > mark.last_value;
DROP SEQUENCE snowflake_id_state.flushed_mark, snowflake_id_state.run;
COMMENT ON SEQUENCE snowflake_id_state.nodes IS 'format 1: the nodes that have minted in this database';
COMMENT ON SEQUENCE snowflake_id_state.retired_nodes IS 'format 1: the nodes that snowflake_reset() retired';
COMMENT ON SEQUENCE snowflake_id_state.retired_until IS 'format 1: when the retired nodes may mint again';

\ir ../install/nodes.sql

-- A database that has minted with no node set stays node 0, on this server.
INSERT INTO snowflake_id_state.history
SELECT 2, server, 'kept', 0, last_value FROM snowflake_id_state.history, snowflake_id_state.mark AS stored
WHERE stored.is_called AND node < 0;

\ir ../install/layout_equality.sql
\ir ../install/layout_epochs.sql
\ir ../install/layout_parameters.sql
\ir ../install/mint_as_node.sql
\ir ../install/status.sql
ALTER FUNCTION snowflake_id_state.next_during_copy(internal) COST 1000;

DROP FUNCTION
    snowflake_id_state.layout_status(snowflake_layout), snowflake_id_state.subscribed_table(), snowflake_convert,
    snowflake_id_state.linked_columns, snowflake_id_state.owned_sequences, snowflake_id_state.default_expression,
    snowflake_id_state.conversion_steps, snowflake_id_state.key_obstacles, snowflake_id_state.column_obstacles,
    snowflake_id_state.session_obstacles, snowflake_id_state.widening_obstacles, snowflake_id_state.rebuilding_obstacles,
    snowflake_id_state.bound_obstacles, snowflake_id_state.order_obstacles, snowflake_id_state.refuse_conversion;
DROP TYPE snowflake_id_state.obstacle;

\ir ../install/convert_columns.sql
\ir ../install/convert_dependents.sql
\ir ../install/convert_plan.sql
\ir ../install/convert_obstacles.sql
\ir ../install/convert_flows.sql
\ir ../install/convert_suspects.sql
\ir ../install/convert.sql
\ir ../install/partitions_plan.sql
\ir ../install/partitions.sql

\ir ../install/plain_privileges.sql
GRANT SELECT ON snowflake_id_state.history TO PUBLIC;
SELECT pg_catalog.set_config('snowflake_id_upgrade.settled', '', true);
