-- What models have used. The types and functions of turns stay as they are, for the release before.

CREATE TABLE sluice_charges (
    key          text COLLATE "C" PRIMARY KEY,
    orchestrator text COLLATE "C" NOT NULL,
    tenant       text COLLATE "C" NOT NULL,
    -- These three are null once the user has been erased.
    user_key     text COLLATE "C",
    user_name    bytea,
    task_key     text COLLATE "C",
    model        bytea NOT NULL,
    at           timestamptz NOT NULL,
    began        timestamptz NOT NULL,
    input        bigint NOT NULL,
    output       bigint NOT NULL,
    estimated    bigint NOT NULL,
    unpriced     bigint NOT NULL,
    cost         double precision NOT NULL
);
CREATE INDEX sluice_charges_by_age ON sluice_charges (orchestrator, at);
CREATE INDEX sluice_charges_by_user ON sluice_charges (user_key);
CREATE INDEX sluice_charges_by_task ON sluice_charges (task_key);

-- The tokens of one user or one tenant on one day, so that a budget is two look-ups.
CREATE TABLE sluice_spending (
    key          text COLLATE "C" PRIMARY KEY,
    orchestrator text COLLATE "C" NOT NULL,
    day          timestamptz NOT NULL,
    tokens       bigint NOT NULL
) WITH (fillfactor = 80);
CREATE INDEX sluice_spending_by_age ON sluice_spending (orchestrator, day);

-- payers are the keys in sluice_spending that the charge adds to.
CREATE TYPE sluice_new_charge AS (
    key text, tenant text, user_key text, user_name bytea, task_key text, model bytea, at timestamptz, began timestamptz,
    input bigint, output bigint, estimated bigint, unpriced bigint, cost double precision, day timestamptz, payers text[]
);

-- Locks charges and then sums, each by key, so there is no deadlock. The charges have different keys.
CREATE FUNCTION sluice_charge(_orchestrator text, _all sluice_new_charge[])
RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    WITH new AS (
        INSERT INTO sluice_charges (key, orchestrator, tenant, user_key, user_name, task_key, model, at, began,
            input, output, estimated, unpriced, cost)
        SELECT key, _orchestrator, tenant, user_key, user_name, task_key, model, at, began,
            input, output, estimated, unpriced, cost
        FROM unnest(_all) ORDER BY key COLLATE "C"
        ON CONFLICT DO NOTHING RETURNING key
    )
    INSERT INTO sluice_spending AS s (key, orchestrator, day, tokens)
    SELECT payer, _orchestrator, min(c.day), sum(c.input + c.output)
    FROM unnest(_all) AS c, unnest(c.payers) AS payer WHERE c.key IN (SELECT key FROM new)
    GROUP BY payer ORDER BY payer COLLATE "C"
    ON CONFLICT (key) DO UPDATE SET tokens = s.tokens + excluded.tokens;
END $$;

-- The charges come last, because all of a tenant's turns lock its sum.
CREATE FUNCTION sluice_close_and_charge(
    _version integer, _orchestrator text, _tasks text[], _all sluice_closing[], _audit sluice_entry[],
    _charges sluice_new_charge[]
) RETURNS SETOF bytea LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT sluice_close_turns(_version, _orchestrator, _tasks, _all, _audit);
    IF cardinality(_charges) > 0 THEN
        PERFORM sluice_charge(_orchestrator, _charges);
    END IF;
END $$;

CREATE FUNCTION sluice_spent(_key text) RETURNS bigint LANGUAGE plpgsql STABLE STRICT SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT tokens FROM sluice_spending WHERE key = _key);
END $$;
