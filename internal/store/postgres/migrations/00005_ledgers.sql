-- The amounts that count towards each user's totals.

CREATE TABLE sluice_ledgers (
    key          text COLLATE "C" PRIMARY KEY,
    orchestrator text COLLATE "C" NOT NULL,
    revision     bigint NOT NULL,
    counts_until timestamptz NOT NULL,
    body         bytea NOT NULL
);
CREATE INDEX sluice_ledgers_by_age ON sluice_ledgers (orchestrator, counts_until);
