-- Why a conversion cannot go ahead. No function here changes anything, so a dry run sees what a
-- real one does.
CREATE TYPE snowflake_id_state.obstacle AS (condition text, problem text, hint text);

CREATE FUNCTION snowflake_id_state.key_obstacles(key_table regclass, key_name name)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH key AS (
        SELECT * FROM pg_attribute WHERE attrelid = key_table AND attname = key_name AND attnum > 0 AND NOT attisdropped
    )
    SELECT 'wrong_object_type', format('%s is not a table', key_table), 'Name a plain or partitioned table.'
    WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = key_table AND relkind IN ('r', 'p'))
    UNION ALL
    SELECT 'undefined_column', 'there is no such column', 'Write the name as the catalog has it, without double quotes.'
    WHERE NOT EXISTS (SELECT FROM key)
    UNION ALL
    SELECT 'wrong_object_type', format('the column is inherited from %s', inhparent::regclass),
           'Convert the topmost parent, which converts its partitions and children too.'
    FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
    WHERE inhrelid = key_table AND attname = key_name AND attnum > 0
    UNION ALL
    SELECT 'wrong_object_type', format('the column takes its values from %s, by foreign key %I', confrelid::regclass, conname),
           'Convert the key that it references, which widens this column too.'
    FROM key JOIN pg_constraint ON conrelid = attrelid AND attnum = ANY (conkey)
    WHERE contype = 'f' AND conparentid = 0 AND NOT atthasdef AND attidentity = ''
$$;

CREATE FUNCTION snowflake_id_state.column_obstacles(key_table regclass, key_name name)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH linked AS (
        SELECT * FROM snowflake_id_state.linked_columns(key_table, key_name)
    )
    SELECT DISTINCT 'insufficient_privilege', format('%s belongs to role %s', relation, relowner::regrole),
           'Convert as a role that owns every table that changes, or as a superuser.'
    FROM linked JOIN pg_class ON oid = relation
    WHERE (is_key OR is_narrow) AND NOT pg_has_role(relowner, 'USAGE')
    UNION ALL
    -- A domain has its base type's output function.
    SELECT 'datatype_mismatch', format('%s.%I has type %s', relation, name, type),
           'Only smallint and integer are widened. Change the column to bigint first.'
    FROM linked JOIN pg_type ON oid = type
    WHERE NOT is_narrow AND typoutput <> 'int8out'::regproc
    UNION ALL
    SELECT 'wrong_object_type', format('%s.%I is a generated column', relation, name),
           'Make it an ordinary column first, with ALTER COLUMN ... DROP EXPRESSION.'
    FROM linked JOIN pg_attribute ON (attrelid, attnum) = (relation, number)
    WHERE is_key AND attgenerated <> ''
    UNION ALL
    SELECT 'dependent_objects_still_exist',
           format('%s uses the identity sequence %s', pg_describe_object(classid, objid, objsubid), sequence),
           'An identity''s sequence is dropped with it. Give its other users a sequence of their own first.'
    FROM linked, snowflake_id_state.owned_sequences(relation, number), pg_depend
    WHERE is_key AND is_identity AND (refclassid, refobjid, deptype) = ('pg_class'::regclass, sequence, 'n')
$$;

CREATE FUNCTION snowflake_id_state.session_obstacles(key_table regclass)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'read_only_sql_transaction', 'this transaction is read-only',
           'Even a dry run mints an ID to compare with. Use a read-write transaction on the primary.'
    WHERE current_setting('transaction_read_only')::boolean
    UNION ALL
    SELECT 'invalid_transaction_state', 'this transaction''s snapshot may hide the highest ID',
           'Convert after BEGIN ISOLATION LEVEL READ COMMITTED.'
    WHERE current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
    UNION ALL
    SELECT 'insufficient_privilege', format('row-level security may hide the highest ID of %s', key_table),
           'Convert in a transaction that sets NO FORCE ROW LEVEL SECURITY first, and restores it after.'
    WHERE row_security_active(key_table)
$$;

-- What makes PostgreSQL refuse ALTER COLUMN ... TYPE.
CREATE FUNCTION snowflake_id_state.widening_obstacles(key_table regclass, key_name name)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE narrow AS (
        SELECT *, format('%s.%I', relation, name) AS label
        FROM snowflake_id_state.linked_columns(key_table, key_name) WHERE is_narrow
    ), lineage (root, relid, name) AS (
        SELECT relation, relation::oid, name FROM narrow WHERE parents = 0
        UNION
        SELECT root, inhrelid, name FROM lineage JOIN pg_inherits ON inhparent = relid
    ), row_types (relation, type) AS (
        -- With the arrays, domains and composite types that contain them.
        SELECT relation, reltype FROM narrow JOIN pg_class ON oid = relation
        UNION
        SELECT relation, coalesce(reltype, objid)
        FROM row_types JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
        LEFT JOIN pg_class ON (classid, objid) = ('pg_class'::regclass, oid)
        WHERE classid = 'pg_type'::regclass OR relkind IN ('c', 'v', 'f')
    )
    SELECT DISTINCT 'dependent_objects_still_exist',
           format('%s depends on %s, which must be widened', coalesce(
               pg_describe_object('pg_class'::regclass, ev_class, 0),
               pg_describe_object('pg_class'::regclass, adrelid, adnum),
               pg_describe_object(classid, objid, objsubid)), label),
           'In one transaction: drop it, convert, and create it again.'
    FROM narrow JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, relation, number)
    LEFT JOIN pg_rewrite ON (classid, objid, rulename) = ('pg_rewrite'::regclass, pg_rewrite.oid, '_RETURN')
    LEFT JOIN pg_attrdef ON (classid, objid) = ('pg_attrdef'::regclass, pg_attrdef.oid)
    -- PostgreSQL itself rebuilds constraints, statistics, indexes, sequences and the column's default.
    WHERE CASE classid
        WHEN 'pg_constraint'::regclass THEN false
        WHEN 'pg_statistic_ext'::regclass THEN false
        WHEN 'pg_class'::regclass THEN objsubid <> 0
        WHEN 'pg_attrdef'::regclass THEN adnum <> number
        ELSE true
    END
    UNION ALL
    -- PostgreSQL overlooks a foreign key to a single partition, or one whose index only INCLUDEs the column.
    SELECT DISTINCT 'dependent_objects_still_exist',
           format('%s depends on index %s, which must be rebuilt',
                  pg_describe_object('pg_constraint'::regclass, pg_constraint.oid, 0), indexrelid::regclass),
           'In one transaction: drop it, convert, widen any of its columns that hold the key, and create it again.'
    FROM narrow JOIN pg_index ON indrelid = relation AND number = ANY (indkey)
    JOIN pg_constraint ON (contype, conindid, conparentid) = ('f', indexrelid, 0)
    WHERE indexrelid IN (SELECT inhrelid FROM pg_inherits)
       OR NOT EXISTS (SELECT FROM narrow WHERE relation = confrelid AND number = ANY (confkey))
    UNION ALL
    -- Only a partition key, plain or in an expression, is an internal part of its own table.
    SELECT 'feature_not_supported', format('%s is in a partition key, so it cannot be widened', label),
           'Copy the rows into a table that is partitioned by a bigint column, then convert.'
    FROM narrow JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, relation, number)
    WHERE (refclassid, refobjid, deptype) = ('pg_class'::regclass, relation, 'i')
    UNION ALL
    SELECT 'feature_not_supported', format('%s is in a foreign table, so it cannot be widened from here', label),
           'Detach the table, convert, widen the column on both servers, and attach it again.'
    FROM narrow JOIN pg_foreign_table ON ftrelid = relation
    UNION ALL
    SELECT 'feature_not_supported', format('%s comes from type %s, so it cannot be widened', label, reloftype::regtype),
           'Free the table from its type first, with ALTER TABLE ... NOT OF.'
    FROM narrow JOIN pg_class ON oid = relation WHERE reloftype <> 0
    UNION ALL
    SELECT 'feature_not_supported',
           format('%s.%I is inherited from each of %s, so it cannot be widened', relid::regclass, name,
                  string_agg(root::text, ' and ' ORDER BY root)),
           'Leave it one parent, with ALTER TABLE ... NO INHERIT.'
    FROM lineage GROUP BY relid, name HAVING count(*) > 1
    UNION ALL
    -- PostgreSQL 18 names NOT NULL constraints, and cannot rebuild one under two names.
    SELECT 'feature_not_supported',
           format('%s is NOT NULL both as %I and, by inheritance, as %I, so it cannot be widened',
                  child.label, own.conname, inherited.conname),
           'Detach the table from its parent, rename its constraint to match, and attach it again.'
    FROM narrow AS child JOIN pg_inherits ON inhrelid = child.relation
    JOIN narrow AS parent ON (parent.relation, parent.name) = (inhparent, child.name)
    JOIN pg_constraint AS own ON (own.conrelid, own.contype, own.conkey[1]) = (child.relation, 'n', child.number)
    JOIN pg_constraint AS inherited
        ON (inherited.conrelid, inherited.contype, inherited.conkey[1]) = (parent.relation, 'n', parent.number)
    WHERE own.conislocal AND own.coninhcount > 0 AND own.conname <> inherited.conname
    UNION ALL
    SELECT 'dependent_objects_still_exist',
           format('%s stores rows of %s, which must be widened', pg_describe_object(classid, objid, objsubid), relation),
           'Give it a type of its own first.'
    FROM row_types JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, type)
    JOIN pg_class ON (classid, objid) = ('pg_class'::regclass, oid)
    WHERE relkind IN ('r', 'p', 'm')
$$;

-- The catalog does not show whether an index or a CHECK still makes sense for a bigint, so this
-- widens an empty copy of each table and rolls it back.
CREATE FUNCTION snowflake_id_state.rebuilding_obstacles(key_table regclass, key_name name)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    original regclass;
    changes text;
BEGIN
    FOR original, changes IN
        SELECT relation, string_agg(format('ALTER COLUMN %I TYPE bigint', name), ', ')
        FROM snowflake_id_state.linked_columns(key_table, key_name) WHERE is_narrow GROUP BY relation
    LOOP
        BEGIN
            EXECUTE format('CREATE TEMPORARY TABLE snowflake_rehearsal (LIKE %s INCLUDING CONSTRAINTS '
                           'INCLUDING INDEXES INCLUDING STATISTICS)', original);
            EXECUTE 'ALTER TABLE pg_temp.snowflake_rehearsal ' || changes;
            RAISE SQLSTATE 'SF000';
        EXCEPTION
            -- A role without the TEMPORARY privilege may still convert.
            WHEN SQLSTATE 'SF000' OR insufficient_privilege THEN NULL;
            WHEN undefined_function OR ambiguous_function OR datatype_mismatch OR cannot_coerce THEN
                RETURN QUERY SELECT 'dependent_objects_still_exist',
                    format('an index, constraint or statistics object of %s does not work on bigint: %s', original, SQLERRM),
                    'In one transaction: drop it, convert, and create it again for bigint.';
        END;
    END LOOP;
END $$;

-- Bounds on the key alone that would refuse the next insert.
CREATE FUNCTION snowflake_id_state.bound_obstacles(key_table regclass, key_name name, new_id bigint)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key_number smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = key_table AND attname = key_name);
    bound text;
    problem text;
    hint text;
    accepts boolean;
BEGIN
    FOR bound, problem, hint IN
        SELECT pg_get_expr(conbin, conrelid), format('constraint %I refuses new IDs such as %s', conname, new_id),
               'Drop or loosen the constraint first.'
        FROM pg_constraint WHERE conrelid = key_table AND contype = 'c' AND conkey = ARRAY[key_number]
        UNION ALL
        SELECT format('$1::%s IS NOT NULL', oid::regtype), format('domain %s refuses new IDs such as %s', oid::regtype, new_id),
               'Drop or loosen the domain''s constraint first.'
        FROM pg_attribute JOIN pg_type ON oid = atttypid
        WHERE attrelid = key_table AND attnum = key_number AND typtype = 'd'
        UNION ALL
        -- A lone DEFAULT partition has no constraint.
        SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR '),
               format('no partition takes new IDs such as %s', new_id),
               'Add one first, with bounds from snowflake_min().'
        FROM pg_partitioned_table JOIN pg_inherits ON inhparent = partrelid
        WHERE partrelid = key_table AND partnatts = 1 AND partattrs[0] = key_number
        GROUP BY partrelid
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1) AS new_row (%I)', bound, key_name) INTO accepts USING new_id;
        EXCEPTION WHEN data_exception OR check_violation THEN
            accepts := false;
        END;
        IF NOT accepts THEN
            RETURN QUERY SELECT 'check_violation', problem, hint;
        END IF;
    END LOOP;
END $$;

-- An old ID that new ones would not exceed. One that is only just ahead is waited for.
CREATE FUNCTION snowflake_id_state.order_obstacles(key_table regclass, key_name name, layout snowflake_layout)
RETURNS SETOF snowflake_id_state.obstacle
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    patience CONSTANT interval := '3 s';
    pause CONSTANT interval := '10 ms';
    waited interval := '0';
    highest bigint;
    new_id bigint;
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', key_name, key_table) INTO highest;
    LOOP
        new_id := @extschema@.snowflake_next(layout);
        IF highest IS NULL OR new_id > highest THEN
            RETURN;
        END IF;
        EXIT WHEN waited > patience
            OR highest > @extschema@.snowflake_max(@extschema@.snowflake_timestamp(new_id, layout) + patience, layout);
        PERFORM pg_sleep_for(pause);
        waited := waited + pause;
    END LOOP;
    RETURN QUERY SELECT 'object_not_in_prerequisite_state',
        format('it holds %s, and new IDs such as %s would be lower', highest, new_id),
        CASE WHEN highest >= @extschema@.snowflake_max('infinity', layout)
            THEN 'No ID of this layout is that high. Use a layout with more bits.'
            ELSE format('Use the layout that made the old IDs, or one whose IDs are higher. Or a superuser can '
                        'move every ID of this server forward to %s, with snowflake_advance(%s, %L).',
                        @extschema@.snowflake_timestamp(highest, layout), highest, layout)
        END;
END $$;
