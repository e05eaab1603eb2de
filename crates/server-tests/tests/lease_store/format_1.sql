CREATE TABLE public.snowflake_id_leases (
    layout text NOT NULL,
    node bigint NOT NULL,
    format smallint NOT NULL,
    granted_from bigint NOT NULL,
    mark bigint NOT NULL,
    timeline bigint NOT NULL,
    holder bigint,
    expires_at timestamp with time zone NOT NULL
);
INSERT INTO public.snowflake_id_leases VALUES ('e1288834974657000-t1000-b22.12.0', 1, 1, -9223372036854775808, 1799062732477001, 1, NULL, '2027-01-04 11:38:55.476149+00');
INSERT INTO public.snowflake_id_leases VALUES ('e1288834974657000-t1000-b22.12.0', 2, 1, -9223372036854775808, 1799062733988564, 1, 802449239026925861, '2027-01-04 11:38:55.988892+00');
ALTER TABLE ONLY public.snowflake_id_leases
    ADD CONSTRAINT snowflake_id_leases_pkey PRIMARY KEY (layout, node);
