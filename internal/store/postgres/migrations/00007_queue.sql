-- What staff search a pause by, in UTF-8. It is null until hitl first updates the row, or a search needs it.
ALTER TABLE sluice_pauses ADD COLUMN words bytea;
CREATE INDEX sluice_pauses_without_words ON sluice_pauses (queue) WHERE words IS NULL AND queue IS NOT NULL;

CREATE INDEX sluice_audit_by_kind ON sluice_audit (kind, orchestrator, at, place);
