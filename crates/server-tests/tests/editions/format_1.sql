SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE EXTENSION IF NOT EXISTS snowflake_id WITH SCHEMA public;
COMMENT ON EXTENSION snowflake_id IS 'Crash-safe Snowflake IDs for column defaults';
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.orders (
    id bigint DEFAULT public.snowflake_next() NOT NULL,
    event bigint DEFAULT public.snowflake_next('timestamp:39,region:4,sequence:14,host:6;epoch=2025-01-01T00:00:00Z;tick=10ms'::public.snowflake_layout)
);
COPY public.orders (id, event) FROM stdin;
7830451101500448923	2382482783617465794
7830451101500448924	2382482783617465858
\.
COPY snowflake_id_state.layouts (name, definition) FROM stdin;
events	timestamp:39,region:4,sequence:14,host:6;epoch=2025-01-01T00:00:00Z;tick=10ms
\.
SELECT pg_catalog.setval('snowflake_id_state.mark', 3155760000251805, true);
SELECT pg_catalog.setval('snowflake_id_state.nodes', 4, true);
SELECT pg_catalog.setval('snowflake_id_state.retired_nodes', 2, true);
SELECT pg_catalog.setval('snowflake_id_state.retired_until', 3313612800251917, true);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
