-- Staff find tasks by their time and their error code. Both are in the snapshot, and triggers copy them into the row
-- that is being written anyway. So they are also there for what the release before this one writes.

ALTER TABLE sluice_tasks ADD COLUMN created_at timestamptz, ADD COLUMN error_code bytea;

-- Reads the varint at an offset of a protobuf message, and returns it with the offset that follows.
CREATE FUNCTION sluice_varint(_message bytea, INOUT at integer, OUT value bigint) LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    byte bigint := 128;
    shift integer := 0;
BEGIN
    value := 0;
    WHILE byte >= 128 LOOP
        byte := get_byte(_message, at);
        value := value | ((byte & 127) << shift);
        shift := shift + 7;
        at := at + 1;
    END LOOP;
END $$;

-- Returns the bytes of a message's field, or null. The fields before it must be varints or have a length.
CREATE FUNCTION sluice_field(_message bytea, _number integer) RETURNS bytea LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    -- A value that is stored apart is fetched once.
    whole bytea := _message || ''::bytea;
    at integer := 0;
    tag record;
    head record;
BEGIN
    WHILE at < octet_length(whole) LOOP
        tag := sluice_varint(whole, at);
        head := sluice_varint(whole, tag.at);
        at := head.at + CASE WHEN tag.value & 7 = 2 THEN head.value ELSE 0 END;
        IF tag.value >> 3 = _number THEN
            RETURN CASE WHEN tag.value & 7 = 2 THEN substring(whole FROM head.at + 1 FOR at - head.at)
                ELSE substring(whole FROM tag.at + 1 FOR at - tag.at) END;
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

-- A sluice.v1.Task's status.failure.error_code.
CREATE FUNCTION sluice_error_code(_snapshot bytea) RETURNS bytea LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN sluice_field(sluice_field(sluice_field(_snapshot, 5), 3), 1);
END $$;

-- A sluice.v1.Task's created_at.
CREATE FUNCTION sluice_created_at(_snapshot bytea) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
DECLARE
    stamp bytea := sluice_field(_snapshot, 7);
BEGIN
    RETURN to_timestamp((sluice_varint(coalesce(sluice_field(stamp, 1), '\x00'), 0)).value)
        + (sluice_varint(coalesce(sluice_field(stamp, 2), '\x00'), 0)).value / 1000 * interval '1 microsecond';
END $$;

UPDATE sluice_tasks SET created_at = sluice_created_at(snapshot),
    error_code = CASE WHEN state = 'FAILED' THEN sluice_error_code(snapshot) END;
DROP FUNCTION sluice_created_at;

-- A task is created by the opening of its first turn.
CREATE FUNCTION sluice_date_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.created_at := NEW.opened_at;
    RETURN NEW;
END $$;
CREATE TRIGGER sluice_date_task BEFORE INSERT ON sluice_tasks
FOR EACH ROW WHEN (NEW.created_at IS NULL) EXECUTE FUNCTION sluice_date_task();

CREATE FUNCTION sluice_code_task() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.error_code := sluice_error_code(NEW.snapshot);
    RETURN NEW;
END $$;
CREATE TRIGGER sluice_code_task BEFORE UPDATE ON sluice_tasks
FOR EACH ROW WHEN (NEW.state = 'FAILED') EXECUTE FUNCTION sluice_code_task();

-- With the two columns that it includes, tasks are counted without reading their rows.
CREATE INDEX sluice_tasks_by_time ON sluice_tasks (tenant_key, created_at, place) INCLUDE (state, error_code);
CREATE INDEX sluice_tasks_by_error ON sluice_tasks (error_code, tenant_key, created_at, place) WHERE state = 'FAILED';
