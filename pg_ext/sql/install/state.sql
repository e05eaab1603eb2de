-- Internals have a schema of their own, out of reach of GRANT ... ON ALL SEQUENCES IN SCHEMA public.
CREATE SCHEMA snowflake_id_state;
COMMENT ON SCHEMA snowflake_id_state IS 'internals of the snowflake_id extension';

-- Sequences, because they are WAL-logged and no rollback undoes a change to one.
-- Times are Unix microseconds. A set of nodes has bit (node % 63) set for each.
CREATE SEQUENCE snowflake_id_state.mark MINVALUE 0;
CREATE SEQUENCE snowflake_id_state.flushed_mark MINVALUE 0;
CREATE SEQUENCE snowflake_id_state.run MINVALUE 0;
CREATE SEQUENCE snowflake_id_state.nodes MINVALUE 0;
CREATE SEQUENCE snowflake_id_state.retired_nodes MINVALUE 0;
CREATE SEQUENCE snowflake_id_state.retired_until MINVALUE 0;

COMMENT ON SEQUENCE snowflake_id_state.mark IS 'every ID of this database is earlier than this';
COMMENT ON SEQUENCE snowflake_id_state.flushed_mark IS 'the mark as last flushed; not dumped, so no restore lowers it';
COMMENT ON SEQUENCE snowflake_id_state.run IS 'the server run that wrote the mark';
COMMENT ON SEQUENCE snowflake_id_state.nodes IS 'the nodes that have minted in this database';
COMMENT ON SEQUENCE snowflake_id_state.retired_nodes IS 'the nodes that snowflake_reset() retired';
COMMENT ON SEQUENCE snowflake_id_state.retired_until IS 'when the retired nodes may mint again';

SELECT pg_catalog.pg_extension_config_dump('snowflake_id_state.mark', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_state.nodes', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_state.retired_nodes', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_state.retired_until', '');
