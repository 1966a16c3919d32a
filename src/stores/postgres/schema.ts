/**
 * The tables, and a function for each operation that takes more than one statement. Every operation is then a single
 * statement in a transaction of its own, with no state in the session, which is all that a pooler allows.
 */
import { MARK_KIND, STORE_FORMAT } from '../types.ts'

const NAME = 'text COLLATE "C" NOT NULL'

/** Frees a few expired rows after each write. It comes last and waits for no lock, so it cannot deadlock. */
const sweep = (table: string, limit: number) => `
  DELETE FROM ${table} WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM ${table} WHERE expires <= statement_timestamp() ORDER BY expires LIMIT ${limit} FOR UPDATE SKIP LOCKED
  ));`

export const UNEXPIRED = '(expires IS NULL OR expires > statement_timestamp())'
const EXPIRY = "statement_timestamp() + _lifetime * interval '1 millisecond'"
const WITHOUT_WAITING_FOR_DISK = "PERFORM set_config('synchronous_commit', 'off', true);"

/** Runs as one transaction. Of several processes that race, one succeeds and the others get a duplicate error. */
export const schemaSql = (schema: string) => `
DO $$ BEGIN
  -- IF NOT EXISTS would need the right to create schemas even when this one is there.
  IF to_regnamespace('${schema}') IS NULL THEN CREATE SCHEMA ${schema}; END IF;
END $$;

CREATE FUNCTION ${schema}.store_format() RETURNS integer LANGUAGE sql AS 'SELECT ${STORE_FORMAT}';

CREATE TABLE ${schema}.clocks (
  scope ${NAME} PRIMARY KEY,
  epoch text NOT NULL DEFAULT gen_random_uuid()::text,
  revision bigint NOT NULL DEFAULT 0,
  entity_floor bigint NOT NULL DEFAULT 0,
  key_floor bigint NOT NULL DEFAULT 0,
  secret text
) WITH (fillfactor = 50);

CREATE TABLE ${schema}.marks (
  scope ${NAME} REFERENCES ${schema}.clocks ON DELETE CASCADE,
  name ${NAME},
  revision bigint NOT NULL,
  at bigint NOT NULL,
  PRIMARY KEY (scope, name)
);

CREATE TABLE ${schema}.records (
  scope ${NAME} REFERENCES ${schema}.clocks ON DELETE CASCADE,
  name ${NAME},
  bytes bytea NOT NULL,
  expires timestamptz,
  PRIMARY KEY (scope, name)
);
CREATE INDEX ON ${schema}.records (expires) WHERE expires IS NOT NULL;

CREATE TABLE ${schema}.entries (
  scope ${NAME}, name ${NAME}, bytes bytea NOT NULL, expires timestamptz, PRIMARY KEY (scope, name)
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON ${schema}.entries (expires) WHERE expires IS NOT NULL;

CREATE TABLE ${schema}.artifacts (scope ${NAME}, name ${NAME}, bytes bytea NOT NULL, PRIMARY KEY (scope, name));

-- Sealed bytes do not compress.
ALTER TABLE ${schema}.records ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE ${schema}.entries ALTER bytes SET STORAGE EXTERNAL;
ALTER TABLE ${schema}.artifacts ALTER bytes SET STORAGE EXTERNAL;

CREATE FUNCTION ${schema}.now_ms() RETURNS bigint LANGUAGE sql
  AS 'SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

-- Starts a write that must survive a crash. One that waits on a user's transaction gives its connection back in time.
CREATE FUNCTION ${schema}.begin_durable(_patience integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN PERFORM set_config('synchronous_commit', 'on', true); END IF;
  IF _patience IS NOT NULL THEN PERFORM set_config('lock_timeout', _patience::text, true); END IF;
END $$;

CREATE FUNCTION ${schema}.require_primary() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
  IF pg_is_in_recovery() THEN
    RAISE 'the server is a standby, which may lack invalidations' USING ERRCODE = 'read_only_sql_transaction';
  END IF;
  RETURN true;
END $$;

-- STABLE, so that heads and marks come from one snapshot.
CREATE FUNCTION ${schema}.read_clocks(_scopes text[], _unless text[], _names text[])
RETURNS TABLE (place bigint, epoch text, revision bigint, entity_floor bigint, key_floor bigint, now bigint, marks json)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$ BEGIN
  PERFORM ${schema}.require_primary();
  RETURN QUERY
  SELECT asked.place, c.epoch, c.revision, c.entity_floor, c.key_floor, ${schema}.now_ms(),
    CASE WHEN asked.names <> '' AND asked.unless <> c.epoch || ' ' || c.revision THEN (
      SELECT json_agg(json_build_array(m.name, m.revision, m.at))
      FROM unnest(string_to_array(asked.names, ' ')) AS wanted (name),
        LATERAL (SELECT * FROM ${schema}.marks k WHERE k.scope = c.scope AND k.name = wanted.name LIMIT 1) m
    ) END
  FROM unnest(_scopes, _unless, _names) WITH ORDINALITY AS asked (scope, unless, names, place),
    LATERAL (SELECT * FROM ${schema}.clocks k WHERE k.scope = asked.scope LIMIT 1) c;
END $$;

CREATE FUNCTION ${schema}.create_clock(_scope text, _secret text, _patience integer) RETURNS boolean
LANGUAGE plpgsql AS $$ BEGIN
  PERFORM ${schema}.begin_durable(_patience);
  IF EXISTS (SELECT FROM ${schema}.clocks WHERE scope = _scope) THEN RETURN false; END IF;
  INSERT INTO ${schema}.clocks (scope, secret) VALUES (_scope, _secret) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;

-- The lock on the clock's row makes revisions commit in order.
--
-- Without a clock there is nothing to mark, but in a user's transaction that is not enough: another process could
-- create a clock and cache the old row before the commit. Inserting a row, even one deleted at once, makes create_clock
-- wait for this transaction. It also fails a REPEATABLE READ transaction whose snapshot hides a newer clock.
CREATE FUNCTION ${schema}.mark(_scope text, _names text[], _patience integer) RETURNS SETOF ${schema}.clocks
LANGUAGE plpgsql AS $$ DECLARE head ${schema}.clocks; BEGIN
  PERFORM ${schema}.begin_durable(_patience);
  INSERT INTO ${schema}.clocks AS c (scope) VALUES (_scope)
    ON CONFLICT (scope) DO UPDATE SET revision = c.revision + 1 RETURNING * INTO head;
  IF head.secret IS NULL THEN
    DELETE FROM ${schema}.clocks WHERE scope = _scope;
    RETURN;
  END IF;
  INSERT INTO ${schema}.marks
    SELECT _scope, name, head.revision, (SELECT ${schema}.now_ms()) FROM (SELECT DISTINCT unnest(_names)) AS marked (name)
    ON CONFLICT (scope, name) DO UPDATE SET revision = excluded.revision, at = excluded.at;
  RETURN NEXT head;
END $$;

CREATE FUNCTION ${schema}.prune(_scope text, _revision numeric, _patience integer) RETURNS bigint
LANGUAGE plpgsql AS $$ DECLARE pruned bigint; top_entity bigint; top_key bigint; BEGIN
  PERFORM ${schema}.begin_durable(_patience);
  PERFORM FROM ${schema}.clocks WHERE scope = _scope FOR NO KEY UPDATE;
  IF NOT FOUND THEN RETURN 0; END IF;
  WITH gone AS (
    DELETE FROM ${schema}.marks
    WHERE scope = _scope AND revision <= _revision AND left(name, 1) IN ('${MARK_KIND.entity}', '${MARK_KIND.key}')
    RETURNING left(name, 1) AS kind, revision
  )
  SELECT count(*), max(revision) FILTER (WHERE kind = '${MARK_KIND.entity}'), max(revision) FILTER (WHERE kind = '${MARK_KIND.key}')
  INTO pruned, top_entity, top_key FROM gone;
  UPDATE ${schema}.clocks SET entity_floor = greatest(entity_floor, top_entity), key_floor = greatest(key_floor, top_key)
  WHERE scope = _scope;
  ${sweep(`${schema}.records`, 1000)}
  RETURN pruned;
END $$;

CREATE FUNCTION ${schema}.reset(_scope text, _patience integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  PERFORM ${schema}.begin_durable(_patience);
  DELETE FROM ${schema}.clocks WHERE scope = _scope;
END $$;

CREATE FUNCTION ${schema}.rewrap(_scope text, _expected text, _next text, _patience integer) RETURNS boolean
LANGUAGE plpgsql AS $$ BEGIN
  PERFORM ${schema}.begin_durable(_patience);
  UPDATE ${schema}.clocks SET secret = _next WHERE scope = _scope AND secret = _expected;
  RETURN FOUND;
END $$;

CREATE FUNCTION ${schema}.swap(_scope text, _name text, _expected bytea, _next bytea, _lifetime bigint, _durable boolean)
RETURNS boolean LANGUAGE plpgsql AS $$ DECLARE swapped boolean; BEGIN
  IF _durable THEN PERFORM ${schema}.begin_durable(NULL); ELSE ${WITHOUT_WAITING_FOR_DISK} END IF;
  -- This lock holds off a reset, but not a mark.
  PERFORM FROM ${schema}.clocks WHERE scope = _scope FOR KEY SHARE;
  IF NOT FOUND THEN RETURN false; END IF;
  IF _expected IS NULL AND _next IS NULL THEN
    RETURN NOT EXISTS (SELECT FROM ${schema}.records WHERE scope = _scope AND name = _name AND ${UNEXPIRED});
  ELSIF _expected IS NULL THEN
    INSERT INTO ${schema}.records AS r VALUES (_scope, _name, _next, ${EXPIRY})
    ON CONFLICT (scope, name) DO UPDATE SET bytes = excluded.bytes, expires = excluded.expires
    WHERE r.expires <= statement_timestamp();
  ELSIF _next IS NULL THEN
    DELETE FROM ${schema}.records WHERE scope = _scope AND name = _name AND bytes = _expected AND ${UNEXPIRED};
  ELSE
    UPDATE ${schema}.records SET bytes = _next, expires = ${EXPIRY}
    WHERE scope = _scope AND name = _name AND bytes = _expected AND ${UNEXPIRED};
  END IF;
  swapped := FOUND;
  ${sweep(`${schema}.records`, 8)}
  RETURN swapped;
END $$;

CREATE FUNCTION ${schema}.set_entry(_scope text, _name text, _bytes bytea, _lifetime bigint) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
  ${WITHOUT_WAITING_FOR_DISK}
  INSERT INTO ${schema}.entries VALUES (_scope, _name, _bytes, ${EXPIRY})
  ON CONFLICT (scope, name) DO UPDATE SET bytes = excluded.bytes, expires = excluded.expires;
  ${sweep(`${schema}.entries`, 8)}
END $$;

CREATE FUNCTION ${schema}.put_artifact(_scope text, _name text, _bytes bytea) RETURNS boolean
LANGUAGE plpgsql AS $$ BEGIN
  PERFORM ${schema}.begin_durable(NULL);
  INSERT INTO ${schema}.artifacts VALUES (_scope, _name, _bytes) ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;
`
